# Raises in a few places, and prints the file and the line of each as its backtrace has them.
# stacks.py describes the lines.
class Planted < StandardError; end

def attempt
  yield
rescue Planted, ZeroDivisionError => caught
  place = caught.backtrace_locations.first
  puts [Process.pid, "exception", caught.class.name, ["#{place.path}:#{place.lineno}"]].inspect
end

def descend(depth)
  raise Planted if depth.zero?

  descend(depth - 1)
end

3.times { |depth| attempt { descend(depth) } }
attempt { 1 / 0 }
Thread.new { attempt { eval("raise Planted", binding, "made.rb", 70_000) } }.join
GC.start
ObjectSpace.garbage_collect
