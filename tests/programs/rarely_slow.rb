# A flood of short calls, and a method that is slow once in ten calls. Each line of input is one
# round of ten.
TracePoint.new(:call, :return) {}.enable
def short(number) = number + 1

def price(turn)
  sleep 0.15 if turn == 9
end

$stdout.sync = true
puts "ready"
while $stdin.gets
  10.times do |turn|
    20_000.times { |number| short(number) }
    price(turn)
  end
  puts "done"
end
