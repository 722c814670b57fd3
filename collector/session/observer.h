// Makes an observation of a subject from all that knows of it: the kernel's counts, its lanes, the
// governor and the stream.
#pragma once

#include <set>

#include "session/governor.h"
#include "session/open_spans.h"
#include "session/target.h"

namespace hookline {

struct Observer {
  Tracing& tracing;
  Governor* governor = nullptr;
  Clock::time_point started{};
  SeenPeriod counting{{}, Clock::time_point::max()};  // the kernel counted for all of this time
  SetSwitches switches_set{};                         // by `run`

  [[nodiscard]] Observation observe(Subject subject, const RawCounts& counts, Phase phase) const;
};

}  // namespace hookline
