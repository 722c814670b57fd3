// What the tests of OTLP share.
#pragma once

#include "outputs/metrics/metric.h"
#include "outputs/otlp/settings.h"
#include "support.h"

namespace hookline {

using OtlpVariables = std::map<std::string, std::string>;

inline void ignore_warning(const std::string& /*text*/) {}

inline OtlpSettings settings_of(const OtlpVariables& environment,
                                const std::string& url = "https://c") {
  return read_otlp_settings(environment, url, ignore_warning).metrics.value();
}

inline Point point_of(const std::string& runtime, Labels labels = {}, double value = 0) {
  return {std::make_shared<const Labels>(Labels{{"runtime", runtime}}), std::move(labels),
          WallClock::time_point{std::chrono::seconds{5}}, value};
}

inline Metrics collections() {
  Metric durations{"hookline_gc_duration_seconds", MetricKind::histogram, "help", "s"};
  durations.points = {point_of("hotspot", {{"collector", "Copy"}}),
                      point_of("cpython", {{"collector", "generation 0"}}),
                      point_of("ruby", {{"collector", "mark and sweep"}})};
  for (Point& point : durations.points) point.histogram = {{3, 4}, 1'500'000'000};
  return {durations};
}

}  // namespace hookline
