// Sends the slow pauses of each observation as OTLP log records.
#pragma once

#include "outputs/otlp/log_exporter.h"

namespace hookline {

class PausePusher {
 public:
  // Throws Error.
  PausePusher(const OtlpSettings& settings, Pod pod, Warn say)
      : delay_{settings.interval},
        records_{settings, std::move(pod)},
        exporter_{settings, std::move(say)} {}

  // The wall clock is read anew each time, since it may have been set while the session ran.
  void take(const Observation& seen, Clock::time_point session_start) {
    exporter_.add(records_.take(seen, unix_nanoseconds(session_start)));
  }

  // How often the processes should be observed.
  [[nodiscard]] Nanoseconds delay() const { return delay_; }
  [[nodiscard]] OtlpLogExporter& exporter() { return exporter_; }

 private:
  Nanoseconds delay_;
  PauseRecords records_;
  OtlpLogExporter exporter_;
};

}  // namespace hookline
