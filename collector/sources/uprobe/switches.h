// The notices about a runtime's switches.
#pragma once

#include <map>
#include <set>

#include "sources/source.h"
#include "sources/uprobe/links/subject.h"

namespace hookline {

// Says which of an adapter's switches hookline set, and which are off. An event whose switch is
// off loses its row, because a zero there would be false. In a held run with --filter, a bridge
// that shows no call is no sign of trouble, since the lane has dropped those that do not match.
void explain_switches(EntryReading& reading, const Subject& subject, const Adapter& adapter,
                      const SessionSettings& settings);

// A gap in a switch may have opened before the attach, as with a Ractor that is already running.
// Returns where the switch's gap_symbol is in the process if it says so, and otherwise 0.
std::uint64_t find_earlier_gap(int thread, const Fd& file, const Mapping& code,
                               const Adapter* adapter, const EventRule& event);

}  // namespace hookline
