// Turns the kernel's rows, which know labels only as hashes and numbers, into a report's rows and
// gauges.
#pragma once

#include <functional>
#include <map>

#include "adapters/adapter.h"
#include "kernel/counters.h"
#include "model/snapshot.h"
#include "sources/uprobe/open_spans.h"

namespace hookline {

Labels labels_of(const EventRule& event, const hl_row& totals, const RawCounts& counts);

// `watched` are the events that were attached. One that never fired gets a row of zero, but a gauge
// without a reading is left out. Before the last tally an open span is no loss, and one that awaits
// its labels is in no row. `frames_of` names the stacks that the rows have.
void tally(ProcessReport& report, const RawCounts& counts,
           const std::map<EventId, const EventRule*>& watched, bool is_last,
           const OpenAtExitByRow& open_at_exit = {},
           const std::function<Frames(std::uint32_t)>& frames_of = {});

}  // namespace hookline
