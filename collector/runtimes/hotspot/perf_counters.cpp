#include "runtimes/hotspot/perf_counters.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "model/gauge.h"

namespace hookline::hotspot {

// A collector that is known by the counter sun.gc.policy.name.
struct HeapKind {
  std::string_view policy;
  std::array<std::string_view, 3>
      collectors;  // by their counters' numbers; empty if those are no count
  std::string_view eden, survivors, old;
  bool shares_limit = false;  // each generation may take the whole heap
};

namespace {

constexpr std::array heap_kinds{
    HeapKind{
        "Copy:MSC", {"Copy", "MarkSweepCompact"}, "Eden Space", "Survivor Space", "Tenured Gen"},
    HeapKind{"ParScav:MSC",
             {"PS Scavenge", "PS MarkSweep"},
             "PS Eden Space",
             "PS Survivor Space",
             "PS Old Gen"},
    HeapKind{"GarbageFirst",
             {"G1 Young Generation", "G1 Old Generation", "G1 Concurrent GC"},
             "G1 Eden Space",
             "G1 Survivor Space",
             "G1 Old Gen",
             true},
    HeapKind{"ParNew:CMS", {}, "Par Eden Space", "Par Survivor Space", "CMS Old Gen"},
};

constexpr int first_release_with_separate_sync_time = 13;
constexpr int first_release_that_counts_g1s_concurrent_pauses = 20;
constexpr size_t max_version_bytes = 64;

// Those of the counters that the JVM has.
std::vector<size_t> find_all(const PerfIndex& index,
                             std::initializer_list<std::string_view> names) {
  std::vector<size_t> offsets;
  for (const std::string_view name : names) {
    if (const std::optional<size_t> offset = index.find_number(name)) offsets.push_back(*offset);
  }
  return offsets;
}

std::uint64_t sum_at(std::string_view block, const std::vector<size_t>& offsets) {
  std::uint64_t sum = 0;
  for (const size_t offset : offsets) sum += perf_number_at(block, offset);
  return sum;
}

CounterValues::Level level(std::string_view gauge, std::string_view pool, std::uint64_t value) {
  return {gauge, pool, static_cast<std::int64_t>(value)};
}

}  // namespace

bool has_started(std::string_view block) {
  // The second test fails for a copy that was sized before the last counters came.
  return sum_at(block, find_all(PerfIndex{block}, {"sun.rt.createVmEndTime"})) != 0 &&
         perf_bytes_in_use(block) == block.size();
}

PerfCounters::PerfCounters(std::string_view block) {
  const PerfIndex index{block};
  ticks_per_second_ = sum_at(block, find_all(index, {"sun.os.hrt.frequency"}));
  if (ticks_per_second_ < 1000) throw Error{"they do not say how fast their clock runs"};
  facts_.version =
      valid_utf8(index.text("java.property.java.version").substr(0, max_version_bytes));
  facts_.started_unix_ms =
      static_cast<std::int64_t>(sum_at(block, find_all(index, {"sun.rt.createVmEndTime"})));
  // JDK 8 calls itself 1.8.
  const int release =
      parse_integer<int>(index.text("java.property.java.vm.specification.version")).value_or(8);

  const auto* kind =
      std::ranges::find(heap_kinds, index.text("sun.gc.policy.name"), &HeapKind::policy);
  heap_ = kind == heap_kinds.end() ? nullptr : kind;
  find_collectors(index, release);
  find_heap(index, block);
  counted_.push_back({EventKind::class_load, "",
                      find_all(index, {"java.cls.loadedClasses", "java.cls.sharedLoadedClasses"})});
  counted_.push_back(
      {EventKind::class_unload, "",
       find_all(index, {"java.cls.unloadedClasses", "java.cls.sharedUnloadedClasses"})});
  // The probes count a compilation that fails too. A JVM under -Xint has no such counters.
  counted_.push_back(
      {EventKind::compile, "",
       find_all(index, {"sun.ci.totalCompiles", "sun.ci.totalBailouts", "sun.ci.totalInvalidates"}),
       find_all(index, {"java.ci.totalTime"})});
  std::erase_if(counted_, [](const Counted& counted) { return counted.count.empty(); });

  threads_ = find_all(index, {"java.threads.live"});
  safepoints_ = find_all(index, {"sun.rt.safepoints"});
  safepoint_ticks_ = find_all(index, {"sun.rt.safepointTime"});
  stopped_ticks_ = release < first_release_with_separate_sync_time
                       ? safepoint_ticks_
                       : find_all(index, {"sun.rt.safepointTime", "sun.rt.safepointSyncTime"});
}

void PerfCounters::find_collectors(const PerfIndex& index, int release) {
  for (size_t number = 0; heap_ != nullptr && number < heap_->collectors.size(); ++number) {
    const auto find = [&](const char* counter) {
      return find_all(index, {fmt::format("sun.gc.collector.{}.{}", number, counter)});
    };
    const std::string_view name = heap_->collectors.at(number);
    if (name.empty() || find("invocations").empty()) break;
    const Collector& collector = collectors_.emplace_back(
        Collector{find("invocations"), find("time"), find("lastEntryTime"), find("lastExitTime")});
    if (number < 2 || release >= first_release_that_counts_g1s_concurrent_pauses)
      counted_.push_back({EventKind::gc, name, collector.count, collector.ticks});
  }
  if (!counted_.empty()) return;
  facts_.limits.push_back(
      {0, Code::event_unavailable,
       "gc is not counted: a JVM's own counters count the collections of Serial, Parallel and G1, "
       "but not of this collector; that takes root, and the symbols of libjvm.so"});
}

void PerfCounters::find_heap(const PerfIndex& index, std::string_view block) {
  eden_ = find_all(index, {"sun.gc.generation.0.space.0.used"});
  survivors_ =
      find_all(index, {"sun.gc.generation.0.space.1.used", "sun.gc.generation.0.space.2.used"});
  old_ = find_all(index, {"sun.gc.generation.1.space.0.used"});
  young_room_ =
      find_all(index, {"sun.gc.generation.0.space.0.capacity", "sun.gc.generation.0.space.1.used",
                       "sun.gc.generation.0.space.2.used"});
  if (const std::string_view cause = index.text("sun.gc.lastCause"); !cause.empty())
    last_cause_ = static_cast<size_t>(cause.data() - block.data());

  // Up to JDK 17, G1 adds a few bytes to each limit so that none is zero.
  const auto limit = [&](std::string_view name) {
    return sum_at(block, find_all(index, {name})) / 1024 * 1024;
  };
  old_limit_ = limit("sun.gc.generation.1.maxCapacity");
  const std::uint64_t young_limit =
      heap_ != nullptr && !heap_->shares_limit ? limit("sun.gc.generation.0.maxCapacity") : 0;
  if (old_limit_ != 0) limits_.push_back(level(heap_limit_bytes, "", young_limit + old_limit_));
  if (old_limit_ != 0 && heap_ != nullptr)
    limits_.push_back(level(heap_limit_bytes, heap_->old, old_limit_));

  // The thread that sampled the use of Serial's and Parallel's spaces went in JDK 25, with this
  // counter.
  const bool lacks_sampler =
      heap_ != nullptr && !heap_->shares_limit && !index.find_number("sun.os.hrt.ticks");
  const bool is_zgc = heap_ == nullptr && index.text("sun.gc.generation.1.name") == "old";
  updates_only_at_gc_ = lacks_sampler || is_zgc;
  if (updates_only_at_gc_) {
    facts_.limits.push_back(
        {0, Code::stale_gauge,
         "heap_used_bytes is as of the last collection, because this JVM updates its counters only "
         "then; the heap may have held more in between"});
  }
}

std::uint64_t PerfCounters::nanoseconds(std::uint64_t ticks) const {
  const long double exact =
      static_cast<long double>(ticks) * 1e9L / static_cast<long double>(ticks_per_second_);
  return static_cast<std::uint64_t>(std::min<long double>(exact + 0.5L, INT64_MAX));
}

void PerfCounters::read(std::string_view block, CounterValues& values) {
  values.totals.clear();
  for (const auto& [event, collector, count, ticks] : counted_) {
    values.totals.push_back({event, collector, sum_at(block, count)});
    if (!ticks.empty()) values.totals.back().nanoseconds = nanoseconds(sum_at(block, ticks));
  }
  values.stopped_ns = safepoint_ticks_.empty()
                          ? std::nullopt
                          : std::optional{nanoseconds(sum_at(block, stopped_ticks_))};

  values.levels.clear();
  const bool is_after_collection = read_pauses(block, values);
  read_heap(block, is_after_collection, values);
  if (!values.is_in_pause && !has_large_objects_ && shows_large_objects(block)) {
    has_large_objects_ = true;
    facts_.limits.push_back(
        {0, Code::high_gauge,
         "heap_after_gc_bytes may be too high: this JVM puts large objects straight into its old "
         "generation, and the gauge includes those made between a collection and the next poll"});
  }
  values.levels.insert(values.levels.end(), limits_.begin(), limits_.end());
  if (const std::uint64_t threads = sum_at(block, threads_); threads != 0)
    values.levels.push_back(level(live_threads, "", threads));
}

// A safepoint or a collection is counted when it begins, and its time is added when it ends. The
// heap's counters are updated between the end of a collection and the end of its safepoint.
bool PerfCounters::read_pauses(std::string_view block, CounterValues& values) {
  Progress now{.safepoints = sum_at(block, safepoints_),
               .safepoint_ticks = sum_at(block, safepoint_ticks_)};
  safepoints_begun_ = now.safepoints;
  values.is_collecting = false;
  for (const Collector& collector : collectors_) {
    now.collections += sum_at(block, collector.count);
    now.collection_ticks += sum_at(block, collector.ticks);
    if (sum_at(block, collector.last_entry) > sum_at(block, collector.last_exit))
      values.is_collecting = true;
  }
  const std::uint64_t ticks_gained = now.safepoint_ticks - settled_.safepoint_ticks;
  values.is_in_pause = values.is_collecting ||
                       (now.safepoints != settled_.safepoints && ticks_gained == 0) ||
                       ticks_gained < now.collection_ticks - settled_.collection_ticks;
  return !values.is_in_pause && std::exchange(settled_, now).collections != now.collections;
}

void PerfCounters::read_heap(std::string_view block, bool is_after_collection,
                             CounterValues& values) const {
  // While objects are being copied, they count in two spaces.
  if (values.is_collecting) return;
  const std::uint64_t survivors = sum_at(block, survivors_);
  const std::uint64_t old = sum_at(block, old_);
  const auto add = [&](std::string_view gauge, std::uint64_t eden) {
    values.levels.push_back(level(gauge, "", eden + survivors + old));
    if (heap_ == nullptr) return;
    values.levels.push_back(level(gauge, heap_->eden, eden));
    values.levels.push_back(level(gauge, heap_->survivors, survivors));
    values.levels.push_back(level(gauge, heap_->old, old));
  };
  const std::uint64_t eden = sum_at(block, eden_);
  // Counters that are updated only by a collection are zero before the first.
  if (eden + survivors + old != 0 || !updates_only_at_gc_) add(heap_used_bytes, eden);
  if (!is_after_collection || collectors_.size() < 2) return;

  // What eden holds now has been allocated since the collection, unless that was a full one and
  // found no room for it in the old generation.
  const bool was_full =
      sum_at(block, collectors_[1].last_exit) > sum_at(block, collectors_[0].last_exit);
  add(heap_after_gc_bytes, was_full && old + eden > old_limit_ ? eden : 0);
}

// Objects that are too large for eden go straight into the old generation, where the counters do
// not tell them from what a collection has left. There are two signs of them: such an object caused
// a collection, or the old generation grew by more than collections can have promoted.
bool PerfCounters::shows_large_objects(std::string_view block) {
  const Generations now{settled_.collections, sum_at(block, old_), sum_at(block, young_room_)};
  const std::optional<Generations> before = std::exchange(generations_, now);
  // A starting JVM fills its old generation from the shared archive.
  if (now.collections == 0) return false;
  if (last_cause_ && block.substr(*last_cause_).starts_with("G1 Humongous")) return true;
  if (!before || now.collections - before->collections > 1) return false;
  return now.old_used >
         before->old_used + (now.collections == before->collections ? 0 : before->young_room);
}

}  // namespace hookline::hotspot
