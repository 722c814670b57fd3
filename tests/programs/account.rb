# Makes garbage, calls and exceptions, and prints the interpreter's own account.
class Counter
  def step(value) = value + 1
  def fail = raise(KeyError)
end

counter = Counter.new
5_000.times { |number| counter.step(number) }
70.times { counter.fail rescue nil }
kept = Array.new(50_000)
1_000_000.times { |number| kept[number % kept.size] = "text #{number}" }
require "shellwords"
GC.start

GC.disable
puts "collections: #{GC.count}"
$stdout.flush
exit!(0)
