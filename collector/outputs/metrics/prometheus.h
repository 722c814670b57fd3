// Prometheus's text format.
#pragma once

#include "base/sink.h"
#include "outputs/metrics/metric.h"

namespace hookline {

inline constexpr const char* prometheus_content_type = "text/plain; version=0.0.4; charset=utf-8";

void write_prometheus(const Metrics& metrics, const Sink& sink);

}  // namespace hookline
