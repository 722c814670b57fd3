// A level that goes up and down, such as the size of a heap.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/events.h"

namespace hookline {

using Labels = std::vector<std::pair<std::string, std::string>>;

// These mean the same in every runtime. Any other is named `runtime.name`. A heap's gauge with no
// labels is the whole heap, and its parts have the label `pool`.
inline constexpr std::string_view heap_used_bytes = "heap_used_bytes";
inline constexpr std::string_view heap_after_gc_bytes = "heap_after_gc_bytes";
inline constexpr std::string_view heap_limit_bytes = "heap_limit_bytes";
inline constexpr std::string_view live_threads = "threads";
inline constexpr std::array standard_gauges{heap_used_bytes, heap_after_gc_bytes, heap_limit_bytes,
                                            live_threads};

constexpr bool is_standard_gauge(std::string_view name) {
  return std::ranges::find(standard_gauges, name) != standard_gauges.end();
}

constexpr bool is_standard_name(std::string_view name) {
  return is_standard_event(name) || is_standard_gauge(name);
}

constexpr bool is_in_bytes(std::string_view gauge_name) { return gauge_name.ends_with("_bytes"); }

// Its figures are those of the readings that were taken. It has at least one.
struct Gauge {
  std::string name;
  Labels labels{};
  std::int64_t last = 0;
  std::int64_t min = last;
  std::int64_t max = last;
  bool is_upper_bound = false;  // the true level lay between zero and each reading

  void add_reading(std::int64_t value) {
    last = value;
    min = std::min(min, value);
    max = std::max(max, value);
  }
  bool operator==(const Gauge&) const = default;
};

}  // namespace hookline
