// Prometheus's text format.
#pragma once

#include <string>

#include "outputs/metrics/metric.h"

namespace hookline {

inline constexpr const char* prometheus_content_type = "text/plain; version=0.0.4; charset=utf-8";

std::string render_prometheus(const Metrics& metrics);

}  // namespace hookline
