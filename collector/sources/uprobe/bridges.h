// A process can have both a runtime's own probes and a bridge that fires the same events.
#pragma once

#include <map>
#include <vector>

#include "base/file.h"
#include "model/notice.h"
#include "processes/proc_text.h"
#include "processes/process.h"
#include "sources/uprobe/links/subject.h"

namespace hookline {

// Leaves one rule for each event. The runtime's own probes win, because they are there from its
// start. A subject never loses an event, so the choice lasts. Returns a notice if that hides
// events.
std::optional<Notice> reconcile_bridge(const Subject& subject,
                                       std::map<EventId, const EventRule*>& watched);

// A bridge turns its calls on only once it has noticed the tracer. This is where it tells of that
// in the process that has this mapping of its code, or 0. Throws Error.
std::uint64_t find_bridge_state(const Fd& file, const Mapping& code);

// Whether the subject has a bridge whose calls are wanted, and still off.
bool has_sleeping_bridge(const Subject& subject);

// For a watch that begins although that is so.
void tell_of_sleeping_bridge(Process& process);

}  // namespace hookline
