// Holds a runtime's probes against its own counters.
//
// What a counter shows and the probes did not see is a loss, `unwatched`. A counter is always
// polled before the counts are read, and a span counts when it begins, so an event that is under
// way is no such loss. Probes that have seen next to nothing are plainly wrong. They are taken out,
// and the counter gives the event, as it does where the analysis has found no probe at all.
#pragma once

#include "sources/source.h"
#include "sources/uprobe/links/subject.h"

namespace hookline {

// The collector takes its process events between two of these.
void note_regular_poll(CounterCheck& check);

// Whether the counts could now show some probes to be wrong, or to be right for good.
bool awaits_verdict(const Subject& subject);

// Returns whether it has found probes to be wrong.
bool judge_probes(Subject& subject, const RawCounts& counts);

// Call it when the report has the probes' rows.
void add_counter_figures(Observation& seen, const Subject& subject, const RawCounts& counts);

}  // namespace hookline
