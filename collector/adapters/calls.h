// What follows from the kind of an event.
#pragma once

#include <algorithm>

#include "adapters/adapter.h"

namespace hookline {

// Calls must nest, and be known by name when they begin.
inline bool follows_calls(const EventRule& event) {
  return event.kind() == EventKind::method && !event.end_probes.empty() &&
         (event.pairing == HL_BY_STACK || event.pairing == HL_BY_TOKEN) &&
         !event.ends_on_any_thread && event.end_when.test == HL_ALWAYS &&
         std::ranges::none_of(event.labels, &LabelRule::at_end);
}

// A runtime finishes its own work, so such a span that has no end is still under way. A span of
// the program may instead have been left by an exception or a longjmp.
inline bool is_never_abandoned(const EventRule& event) {
  return event.kind() != EventKind::method && !event.may_not_end &&
         (is_standard_event(event.name) || event.always_ends);
}

// Collections, pauses and class loads are never suspended, whatever their probes cost, unless their
// adapter says otherwise.
inline bool is_exempt(const EventRule& event) {
  if (event.governed) return !*event.governed;
  return event.kind() == EventKind::gc || event.kind() == EventKind::gc_cause ||
         is_pause(event.kind()) || is_class_event(event.kind());
}

}  // namespace hookline
