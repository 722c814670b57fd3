// A process's memory over time, and what limits it. Its size is bounded, however long the watch.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace hookline {

// The readings of one slice of time.
struct LevelSlice {
  std::uint64_t at_ns = 0;  // of the first of them, since the report's start
  std::int64_t low = 0;
  std::int64_t high = low;

  bool operator==(const LevelSlice&) const = default;
};

struct LevelHistory {
  static constexpr size_t max_slices = 256;

  std::vector<LevelSlice> slices{};  // in the order of time
  std::uint64_t slice_ns = 1;        // it doubles whenever there are too many

  void add(std::uint64_t at_ns, std::int64_t level);
};

struct MemoryUse {
  // Under `serve` and `top` these two may be empty.
  LevelHistory heap_after_gc{};
  LevelHistory resident{};
  std::optional<std::int64_t> resident_bytes{};      // at the last reading
  std::optional<std::int64_t> cgroup_limit_bytes{};  // the lowest of its cgroup's and the parents'
  bool was_killed = false;                           // by the kernel, for lack of memory
  // Another runtime of its process has the same figures, apart from the heap, and a sum takes
  // those.
  bool is_repeated = false;
};

}  // namespace hookline
