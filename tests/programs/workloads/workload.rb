# Ruby's workload, for 3.1 and later. harness/workloads.py describes the protocol.
GC.disable # it collects only while it works

module Shop
  class Refused < StandardError; end
end

NOTED = Hash.new(0)
KEPT = Array.new(40_000)

def attempt
  yield
rescue StandardError, ScriptError, SystemStackError => caught
  NOTED["exception|#{caught.class.name}"] += 1
end

def refuse(depth) = depth.zero? ? raise(Shop::Refused) : refuse(depth - 1)

def overflow = overflow

def make_exceptions
  100.times { attempt { refuse(4) } }
  50.times { |number| attempt { number / 0 } }
  10.times { attempt { overflow } }
end

def load_files
  2.times do
    %w[shellwords fcntl].each { |name| NOTED["class_load|#{name}"] += 1 if require name }
    NOTED["class_load|loaded.rb"] += 1 if load "loaded.rb"
  end
  attempt { require "no_such_file" }
end

def start_collection(**options)
  majors = GC.stat(:major_gc_count)
  GC.start(**options)
  NOTED["gc_cause|GC.start"] += 1
  NOTED["started_majors"] += GC.stat(:major_gc_count) - majors
end

# From Ruby 3.2, strings of different lengths take slots of different sizes.
def make_garbage
  400_000.times { |number| KEPT[number % KEPT.size] = "x" * (number % 200) }
  start_collection(full_mark: false)
  start_collection
end

# Ruby 3.2 has slots of several sizes, and does not say how many of each are in use.
def note_heap
  pools = GC.respond_to?(:stat_heap) ? GC.stat_heap.values : []
  least = most = GC.stat(:heap_live_slots) * 40
  if pools.any? { |pool| pool.key?(:total_freed_objects) }
    least = most = pools.sum { |pool| (pool[:total_allocated_objects] - pool[:total_freed_objects]) * pool[:slot_size] }
  elsif pools.any?
    most = pools.sum { |pool| pool[:heap_eden_slots] * pool[:slot_size] }
  end
  NOTED.update("heap_at_least" => least, "heap_at_most" => most)
end

def print_account
  figures = NOTED.merge(
    "gc|mark and sweep" => GC.count,
    "gc_cause|major" => GC.stat(:major_gc_count) - NOTED["started_majors"],
    "gc_cause|minor" => GC.stat(:minor_gc_count) - NOTED["gc_cause|GC.start"] + NOTED["started_majors"]
  )
  $stdout.syswrite(["account", *figures.map { |name, value| "#{name}=#{value}" }].join("\t") + "\n")
end

$LOAD_PATH.unshift(__dir__)
print_account
while $stdin.gets
  GC.enable
  load_files
  make_exceptions
  make_garbage
  GC.disable
  note_heap
  print_account
end
exit!(0) # an ordinary exit would sweep again
