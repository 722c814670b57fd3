// A process can have both a runtime's own probes and a bridge that fires the same events.
#pragma once

#include <map>
#include <vector>

#include "base/notice.h"
#include "follow/subject.h"

namespace hookline {

// Leaves one source for each event. The runtime's own probes win, because they are there from its
// start; a subject never loses an event, so the choice lasts. Where the bridge supplies methods,
// the notice that the runtime has none goes.
void reconcile_bridge(const Subject& subject, std::map<EventId, const EventRule*>& watched,
                      std::vector<Notice>& notices);

}  // namespace hookline
