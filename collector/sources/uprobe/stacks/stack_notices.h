// Says why the stacks of a process add up to less than its events.
#pragma once

#include "sources/source.h"

namespace hookline {

// For those that the kernel could not take.
void tell_of_missing_stacks(Observation& seen, const hl_losses& losses);

// For a runtime or a build that cannot give them. The entry must have all its rows.
void tell_of_unavailable_stacks(EntryReading& reading, const std::vector<Adapter>& adapters);

}  // namespace hookline
