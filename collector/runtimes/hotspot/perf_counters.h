// What HotSpot's performance counters mean, in the words that its MXBeans and its probes use.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "runtimes/hotspot/perf_data.h"
#include "sources/counters/reader.h"

namespace hookline::hotspot {

struct HeapKind;

// Whether the JVM has made all of its counters. Some JVMs let their block be read before that.
// Throws Error.
bool has_started(std::string_view block);

// The counters of one JVM. It makes no system call.
class PerfCounters {
 public:
  // Finds them in the block of a JVM that has started. Throws Error.
  explicit PerfCounters(std::string_view block);

  // For that block, or a later copy of it. Throws Error.
  void read(std::string_view block, CounterValues& values);
  // How many safepoints had begun at the last reading.
  [[nodiscard]] std::uint64_t safepoints() const { return safepoints_begun_; }
  [[nodiscard]] const CounterFacts& facts() const { return facts_; }

 private:
  using Offsets = std::vector<size_t>;  // of counters that are added up
  struct Counted {
    EventKind event;
    std::string_view collector;
    Offsets count;
    Offsets ticks{};
  };
  struct Collector {
    Offsets count, ticks, last_entry, last_exit;
  };
  // As far as it was known at a reading that found no pause under way.
  struct Progress {
    std::uint64_t collections = 0;
    std::uint64_t collection_ticks = 0;
    std::uint64_t safepoints = 0;
    std::uint64_t safepoint_ticks = 0;
  };

  struct Generations {
    std::uint64_t collections;
    std::uint64_t old_used;
    std::uint64_t young_room;  // the most that the next collection can promote
  };

  void find_collectors(const PerfIndex& index, int release);
  void find_heap(const PerfIndex& index, std::string_view block);
  [[nodiscard]] std::uint64_t nanoseconds(std::uint64_t ticks) const;
  // Returns whether a collection has ended since the last reading that found no pause under way.
  bool read_pauses(std::string_view block, CounterValues& values);
  void read_heap(std::string_view block, bool is_after_collection, CounterValues& values) const;
  // For each reading that finds no pause under way.
  bool shows_large_objects(std::string_view block);

  CounterFacts facts_;
  std::uint64_t ticks_per_second_ = 0;
  std::vector<Counted> counted_;
  std::vector<Collector> collectors_;  // the young one first, and then the full one
  const HeapKind* heap_ = nullptr;  // null unless it has an eden, survivors and an old generation
  Offsets eden_, survivors_, old_, threads_, safepoints_, safepoint_ticks_, stopped_ticks_;
  std::uint64_t old_limit_ = 0;
  Offsets young_room_;
  std::optional<size_t> last_cause_;
  std::optional<Generations> generations_;
  bool has_large_objects_ = false;
  std::vector<CounterValues::Level> limits_;
  Progress settled_;
  std::uint64_t safepoints_begun_ = 0;
  bool updates_only_at_gc_ = false;
};

}  // namespace hookline::hotspot
