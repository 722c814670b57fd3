// What is known of the spans that had not ended when a watch did, or had begun before it.
//
// If the process exited, a call or a collection that was under way has no end that could have been
// missed. It is *open at exit*: counted, with no duration, and no loss. A span that was abandoned
// earlier, as by a longjmp, is a loss. So is any span that is open while its process runs on.
//
// A pause that the watch cuts is always a loss, since its time is missing from the stopped time.
// But the part of it that lay inside the watch is known, and that can be enough to fail a check.
#pragma once

#include <map>

#include "adapters/adapter.h"
#include "base/time.h"
#include "kernel/counters.h"
#include "model/snapshot.h"
#include "sources/source.h"

namespace hookline {

using OpenAtExitByRow = std::map<std::pair<EventId, std::uint64_t>, OpenAtExit>;

// `watched` are the events that were attached.
OpenAtExitByRow find_open_at_exit(const RawCounts& counts,
                                  const std::map<EventId, const EventRule*>& watched,
                                  Clock::time_point exit);

// Notes that a pause lasted for all of that time.
void add_cut_pause(Losses& lost, Period part, bool is_gc_pause);

// Adds the known part of each pause that the start or the end of the period cut. Every probe must
// have counted for all of that period.
void measure_cut_pauses(Losses& lost, const RawCounts& counts,
                        const std::map<EventId, const EventRule*>& watched, Period period);

}  // namespace hookline
