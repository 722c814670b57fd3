// Turns Metrics into ExportMetricsServiceRequest messages, one at a time.
#pragma once

#include <optional>
#include <string>

#include "outputs/metrics/metric.h"
#include "outputs/otlp/settings.h"

namespace hookline {

class OtlpEncoder {
 public:
  // Receivers commonly refuse more than 4 MiB.
  static constexpr size_t default_limit = 4'000'000;

  // `now` is when the metrics were collected.
  OtlpEncoder(Metrics metrics, const OtlpSettings& settings, WallClock::time_point now,
              size_t limit = default_limit);

  // A request has at least one point, and is within the limit unless that point alone is not.
  std::optional<std::string> next();

 private:
  Metrics metrics_;
  std::string resource_;
  std::string scope_;
  WallClock::time_point now_;
  size_t limit_;
  size_t next_metric_ = 0;
  size_t next_point_ = 0;
};

}  // namespace hookline
