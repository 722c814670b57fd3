# Replaces the entries of a large cache. They die old, which causes major collections. Ruby starts
# every collection by itself, so it marks the major ones in steps and sweeps lazily. See accuracy.py.
$stdout.sync = true
cache = Array.new(100_000) { |number| [number, "entry #{number}"] }
GC.start # leaves no sweeping for later
GC.disable
count, time = GC.count, GC.total_time
puts "ready"
$stdin.gets

GC.enable
states = Hash.new(0)
1_500_000.times do |number|
  entry = [number, "entry #{number}"]
  cache[number / 3 % cache.size] = entry if number % 3 == 0
  states[GC.latest_gc_info(:state)] += 1 if number % 100 == 0
end
GC.disable # finishes the collection that is under way

# The program sees these states only between two steps of one collection.
abort "no incremental marking or no lazy sweeping: #{states}" if states[:marking] == 0 || states[:sweeping] == 0
puts "account #{GC.count - count} #{GC.total_time - time}"
exit!(0)
