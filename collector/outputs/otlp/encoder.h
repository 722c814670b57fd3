// Turns Metrics into ExportMetricsServiceRequest messages, one at a time.
#pragma once

#include <deque>
#include <optional>
#include <string>

#include "outputs/metrics/metric.h"
#include "outputs/otlp/common.h"
#include "outputs/otlp/settings.h"

namespace hookline {

class OtlpEncoder {
 public:
  // `now` is when the metrics were collected.
  OtlpEncoder(Metrics metrics, const OtlpSettings& settings, WallClock::time_point now,
              size_t limit = otlp::request_limit);

  // A request has at least one point, and is within the limit unless that point alone is not.
  std::optional<std::string> next();

 private:
  // The metrics of one resource, and how far they have been encoded.
  struct Part {
    std::string resource;
    Metrics metrics;
    size_t next_metric = 0;
    size_t next_point = 0;
  };

  // Adds as much of it as fits. Returns whether that was all.
  bool fill(std::string& request, Part& part) const;

  std::deque<Part> parts_;
  std::string scope_;
  WallClock::time_point now_;
  size_t limit_;
};

}  // namespace hookline
