# For each number that it reads, makes that many thousand strings and prints the collections they took.
GC.disable
$stdout.sync = true
puts "ready"
$stdin.each_line do |line|
  before = GC.count
  GC.enable
  (line.to_i * 1000).times { |number| "text #{number}" }
  GC.start
  GC.disable
  puts %({"mark and sweep": #{GC.count - before}})
end
