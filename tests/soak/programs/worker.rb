# A soak's target; worker.c has the protocol.
def step(sum, number) = (sum * 31 + number) % 1_000_003

TracePoint.new(:call, :return) {}.enable
GC.disable
$stdout.sync = true
puts "ready #{Process.pid}"
$stdin.each_line do |line|
  steps = Integer(line.split[1])
  before = GC.count
  sum = caught = loaded = 0
  steps.times do |number|
    sum = step(sum, number)
    raise RangeError if sum % 8 == 0
  rescue RangeError
    caught += 1
  end
  begin
    load File.join(__dir__, "loaded.rb")
    loaded += 1
  rescue LoadError, Errno::EMFILE # it has run out of descriptors
    caught += 1
  end
  GC.start
  collections = GC.count - before
  puts "#{sum} gc=#{collections} gc_cause=#{collections} class_load=#{loaded} exception=#{caught} method=#{steps}"
end
