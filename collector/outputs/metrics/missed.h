// Which notices mean that a process's events went uncounted. Nobody knows how many those were, so
// hookline_lost_events_total counts each such process once for each reason.
#pragma once

#include <set>
#include <string>

#include "base/time.h"
#include "model/observation.h"

namespace hookline {

// Nearly every process that starts is attached a few milliseconds late, which is only a notice. It
// is a loss when the process lives for less than this, or the attach takes longer.
inline constexpr Nanoseconds late_attach_limit = std::chrono::seconds{1};

std::set<std::string> reasons_for_missed_events(const Observation& seen);

// A sidecar shares its PID namespace with the pod's pause process, and for a moment with runc. They
// run under no AppArmor profile, so one that has the default profile may not read them. They get
// no probes, so nothing is missed.
bool is_container_plumbing(const Observation& seen);

}  // namespace hookline
