// Pushes metrics by OTLP/HTTP at intervals, on a thread of its own. It holds one push at a time and
// no queue: the values are cumulative, so the next push that arrives makes up for any that did not.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "outputs/metrics/metric.h"
#include "outputs/otlp/settings.h"
#include "outputs/otlp/waiting.h"

namespace hookline {

class OtlpExporter {
 public:
  // All are called on the exporter's thread, and none after the destructor has returned.
  struct Hooks {
    std::function<Metrics()> collect;             // may throw Error
    std::function<void()> delivered;              // what was last collected is accepted in full
    std::function<void(const std::string&)> say;  // one printable line, on a change of state
  };

  struct Totals {
    std::uint64_t delivered = 0;  // pushes
    std::uint64_t failed = 0;     // attempts, so each retry counts
  };

  // The first push comes within a second, so that a bad endpoint shows at once. Throws Error.
  OtlpExporter(OtlpSettings settings, Hooks hooks);
  OtlpExporter(const OtlpExporter&) = delete;
  OtlpExporter& operator=(const OtlpExporter&) = delete;

  // Makes one last push. Returns within 700 ms, or 400 ms after a slow `collect` does.
  ~OtlpExporter();

  [[nodiscard]] Totals totals() const;

 private:
  class Pusher;
  std::shared_ptr<Pusher> pusher_;  // shared with the thread, which may have to be left behind
  PushThread thread_;
};

}  // namespace hookline
