// `--names otel`: the names of OpenTelemetry's semantic conventions, where they have one.
#pragma once

#include "outputs/metrics/metric.h"

namespace hookline {

// Points of other runtimes, and metrics without a convention, stay as they are.
Metrics with_otel_names(Metrics metrics);

}  // namespace hookline
