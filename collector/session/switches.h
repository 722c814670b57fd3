// The notices about a runtime's switches.
#pragma once

#include <map>
#include <set>

#include "adapters/selection.h"
#include "model/observation.h"
#include "session/subject.h"

namespace hookline {

// Says which of an adapter's switches hookline set, and which are off. An event whose switch is
// off loses its row, because a zero there would be false. In a held run with --filter, a bridge
// that shows no call is no sign of trouble, since the lane has dropped those that do not match.
void explain_switches(Observation& seen, const Subject& subject, const Adapter& adapter,
                      const std::map<EventId, const EventRule*>& watched,
                      const SetSwitches& set_by_us, const Selection& selection, bool is_held);

// A gap in a switch may have opened before the attach, as with a Ractor that is already running.
// Returns where the switch's gap_symbol is in the process if it says so, and otherwise 0.
std::uint64_t find_earlier_gap(int thread, const Fd& file, const Mapping& code,
                               const Adapter* adapter, const EventRule& event);

}  // namespace hookline
