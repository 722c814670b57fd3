// Turns a report's rows and gauges into series, under the names that docs/reference/metrics.md
// lists.
#pragma once

#include <compare>
#include <map>
#include <string>
#include <string_view>

#include "base/time.h"
#include "outputs/metrics/metric.h"

namespace hookline {

inline constexpr std::array<std::string_view, 8> process_labels{
    "pid", "command", "service", "runtime", "container_id", "pod_uid", "k8s_pod", "k8s_namespace"};

struct SeriesName {
  std::string metric;
  Labels labels{};

  auto operator<=>(const SeriesName&) const = default;
};

// What a series stands at.
struct Reading {
  double value = 0;
  Histogram histogram{};

  void add(const Reading& other);

  // Raises this to `now` where that is higher, and returns by how much.
  Reading advance_to(const Reading& now);

  [[nodiscard]] bool is_zero() const {
    return value == 0 && histogram.total_ns == 0 && histogram.count() == 0;
  }
};

enum class Measure {
  events,
  durations,
  seconds,
  self_seconds,
  polled_seconds,
  slow_pauses,
  slow_pause_seconds,
  kills,
  amount,
  shortfall,
  losses,
  gauge
};

struct Sample {
  Measure measure = Measure::events;
  Reading reading{};

  // Of those that Prometheus stores.
  [[nodiscard]] size_t series() const {
    return measure == Measure::durations ? Histogram::buckets + 2 : 1;
  }
};

using Samples = std::map<SeriesName, Sample>;

// Without the counters of named methods, which methods_of() has.
Samples samples_of(const ProcessReport& report);

// The last values.
using GaugeReadings = std::map<SeriesName, double>;

GaugeReadings gauges_of(const ProcessReport& report);

struct MethodMetric {
  const char* name;
  Measure measure;
};

inline constexpr std::array method_metrics{
    MethodMetric{"hookline_method_calls_total", Measure::events},
    MethodMetric{"hookline_method_seconds_total", Measure::seconds},
    MethodMetric{"hookline_method_self_seconds_total", Measure::self_seconds}};

// Tells the series of a method that has come back from those that it had.
inline constexpr const char* stint_label = "stint";

// Small, because a process can have tens of thousands.
struct MethodReading {
  std::array<double, method_metrics.size()> values{};
  size_t known = 0;  // how many of the values its runtime gives

  [[nodiscard]] double calls() const { return values.front(); }
  [[nodiscard]] double self_seconds() const { return values.back(); }

  void add(const MethodReading& other);
  MethodReading advance_to(const MethodReading& now);
};

using MethodReadings = std::map<Labels, MethodReading>;

MethodReadings methods_of(const ProcessReport& report);

SeriesName lost_events(std::string reason);

// The gauge beside the counter of an amount.
SeriesName shortfall_of(const SeriesName& amount);

// With no points yet.
Metric describe(const std::string& name, Measure measure);

// A target's text as a label's value. It keeps its line breaks, and other controls are spelled out.
std::string label_text(std::string_view bytes);

Histogram histogram_of(Nanoseconds duration);

}  // namespace hookline
