// What `serve` exports, as plain values. /metrics and OTLP are each a function of one Metrics.
#pragma once

#include <hookline_bpf/abi.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "base/time.h"
#include "model/snapshot.h"

namespace hookline {

using WallClock = std::chrono::system_clock;

inline constexpr std::array<std::uint64_t, HL_FIXED_BOUNDS> bucket_bounds_ns{HL_FIXED_BOUNDS_NS};

struct Histogram {
  // A bucket includes its upper bound, and the last has none.
  static constexpr size_t buckets = bucket_bounds_ns.size() + 1;

  // Not cumulative. Empty buckets at the end may be left out, so a counter pays for none.
  std::vector<std::uint64_t> counts{};
  std::uint64_t total_ns = 0;

  void add_to_bucket(size_t bucket, std::uint64_t count) {
    if (count == 0) return;
    if (counts.size() <= bucket) counts.resize(bucket + 1);
    counts[bucket] += count;
  }

  [[nodiscard]] std::uint64_t in_bucket(size_t bucket) const {
    return bucket < counts.size() ? counts[bucket] : 0;
  }

  [[nodiscard]] std::uint64_t count() const {
    return std::accumulate(counts.begin(), counts.end(), std::uint64_t{0});
  }
  [[nodiscard]] double total_seconds() const { return in_seconds(total_ns); }
};

// Label names are valid in Prometheus, and differ within a point. Values are UTF-8, and not empty.
struct Point {
  std::shared_ptr<const Labels> process;  // pid, command, runtime…; null for the collector's own
  Labels labels{};
  WallClock::time_point since{};  // when it was zero
  double value = 0;               // of a counter or a gauge
  Histogram histogram{};
  Clock::time_point born{};  // when a process's series first appeared
};

// An up_down_counter is a gauge whose points may be added up. Only OTLP tells the two apart.
enum class MetricKind { counter, gauge, up_down_counter, histogram };

// How OTLP spells a label that the semantic conventions define.
struct OtlpAttribute {
  std::string label;
  std::string name;
  bool is_integer = false;
};

struct Metric {
  std::string name;  // as Prometheus has it, with its unit and _total
  MetricKind kind = MetricKind::counter;
  std::string help{};
  std::string unit{};  // in UCUM
  std::vector<Point> points{};
  std::string otlp_name{};  // where OTLP has another name for it
  std::vector<OtlpAttribute> otlp_attributes{};

  [[nodiscard]] Metric without_points() const {
    return {name, kind, help, unit, {}, otlp_name, otlp_attributes};
  }
  [[nodiscard]] bool can_fall() const {
    return kind == MetricKind::gauge || kind == MetricKind::up_down_counter;
  }
  // OTLP gives all of a metric's points one type.
  [[nodiscard]] bool is_whole() const { return unit != "s" && unit != "1"; }
};

// No two have one name. The points of one process share their `process` pointer.
using Metrics = std::vector<Metric>;

}  // namespace hookline
