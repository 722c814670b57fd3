# Waits for a line, works, and prints the interpreter's own account of that work.
class Counter
  def step(value) = value + 1
  def fail = raise(KeyError)
end

TracePoint.new(:call, :return) {}.enable
GC.start
GC.disable
before = GC.count
$stdout.sync = true
puts "ready"
$stdin.gets

GC.enable
counter = Counter.new
500.times { |number| counter.step(number) }
70.times { counter.fail rescue nil }
100_000.times { |number| "text #{number}" }
require "shellwords"
GC.start

GC.disable
puts "collections: #{GC.count - before}"
exit!(0)
