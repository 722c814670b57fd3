// `--names otel`: the names of OpenTelemetry's semantic conventions, where they have one.
#pragma once

#include <span>
#include <string_view>
#include <utility>

#include "outputs/metrics/metric.h"

namespace hookline {

// The conventional name of one metric of one runtime.
struct OtelName {
  // What becomes of one of hookline's labels.
  struct Attribute {
    std::string_view label{};
    std::string_view name{};
    std::string_view prefix{};  // before the number, in a value that is one
    bool is_required = false;
    std::span<const std::pair<std::string_view, std::string_view>> values{};  // ours, and theirs
  };
  std::string_view runtime;
  std::string_view source;  // hookline's own name
  std::string_view name;
  MetricKind kind;
  std::string_view unit;
  std::string_view help;
  Attribute attribute{};
  std::pair<std::string_view, std::string_view> constant{};  // an attribute that every point gains
};

// Points of other runtimes, and metrics without a convention, stay as they are.
Metrics with_otel_names(Metrics metrics, std::span<const OtelName> conventions);

}  // namespace hookline
