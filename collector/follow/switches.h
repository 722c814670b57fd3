// The notices about a runtime's switches.
#pragma once

#include <map>
#include <set>

#include "follow/subject.h"
#include "report/observation.h"

namespace hookline {

// Says which of an adapter's switches hookline set, and which are off. An event whose switch is
// off loses its row, because a zero there would be false. In a run with --filter, a bridge that
// shows no call is no sign of trouble, since the lane has dropped those that do not match.
void explain_switches(Observation& seen, const Subject& subject, const Adapter& adapter,
                      const std::map<EventId, const EventRule*>& watched,
                      const std::set<const Switch*>& set_by_us, bool is_filtered_run);

}  // namespace hookline
