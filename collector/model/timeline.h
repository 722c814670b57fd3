// When a process paused and loaded classes. Its size is bounded, however long the watch.
// Times are nanoseconds since the report's start, on one clock for all processes.
#pragma once

#include <cstdint>
#include <vector>

namespace hookline {

// One stop of the process.
struct Pause {
  std::uint64_t at_ns = 0;
  std::uint64_t duration_ns = 0;
  bool is_vm_pause = false;  // otherwise it is a gc_pause

  bool operator==(const Pause&) const = default;
};

// A pause of either kind counts in the slice where it began, and its time in each that it covers.
struct TimeSlice {
  std::uint64_t at_ns = 0;  // a multiple of Timeline::slice_ns
  std::uint64_t pauses = 0;
  std::uint64_t paused_ns = 0;
  std::uint64_t class_loads = 0;

  bool operator==(const TimeSlice&) const = default;
};

// Events that are in the counts, but found the ring full.
struct StreamGap {
  std::uint64_t from_ns = 0;
  std::uint64_t until_ns = 0;
  std::uint64_t events = 0;

  bool operator==(const StreamGap&) const = default;
};

// Each list is in the order of time.
struct Timeline {
  static constexpr size_t max_slices = 256;
  static constexpr size_t max_pauses = 1000;
  static constexpr size_t max_gaps = 100;

  // 1 ms times a power of two. It is the same for all processes of a report.
  std::uint64_t slice_ns = 1'000'000;
  std::vector<TimeSlice> slices{};  // those that are not empty
  std::vector<Pause> pauses{};      // the longest, if the slices count more
  std::vector<StreamGap> gaps{};

  bool operator==(const Timeline&) const = default;
};

}  // namespace hookline
