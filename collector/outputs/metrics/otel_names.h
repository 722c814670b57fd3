// `--names otel`: the names of OpenTelemetry's semantic conventions, where they have one.
#pragma once

#include <span>

#include "outputs/metrics/metric.h"

namespace hookline {

// The conventional name of one metric of one runtime.
struct OtelName {
  // What becomes of the label `collector`.
  struct Collector {
    std::string_view name{};
    std::string_view prefix{};  // before the number, in a value that is one
    bool is_required = false;
  };
  std::string_view runtime;
  std::string_view source;  // hookline's own name
  std::string_view name;
  MetricKind kind;
  std::string_view unit;
  std::string_view help;
  Collector collector{};
};

// Points of other runtimes, and metrics without a convention, stay as they are.
Metrics with_otel_names(Metrics metrics, std::span<const OtelName> conventions);

}  // namespace hookline
