// A pause that began before the watch and has not ended fires no probe, so the runtime would look
// healthy just when it hangs. The runtime's own variable for its state shows such a pause.
#pragma once

#include <cstdint>
#include <optional>

#include "model/observation.h"
#include "sources/uprobe/links/subject.h"
#include "sources/uprobe/open_spans.h"

namespace hookline {

// Where that variable is in the process, if it says that a pause is under way; otherwise 0.
std::uint64_t find_pause_under_way(int thread, const Fd& file, const Mapping& code,
                                   const EventRule& event);

// Marks the observation if the subject is still in the pause that was under way at the attach.
void explain_earlier_pause(Observation& seen, const Subject& subject,
                           const std::optional<Period>& period);

// A runtime that has no such variable cannot tell. But a collection uses the processor and fires
// no other event, so this gives a notice to a subject that was busy and silent for the whole watch.
void explain_busy_silence(Observation& seen, const Subject& subject);

}  // namespace hookline
