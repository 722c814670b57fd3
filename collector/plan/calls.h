// Which spans are calls, with a self time and a call path.
#pragma once

#include <algorithm>

#include "plan/adapter.h"

namespace hookline {

// Calls must nest, and be known by name when they begin.
inline bool follows_calls(const EventRule& event) {
  return event.name == "method" && event.is_span() &&
         (event.pairing == HL_BY_STACK || event.pairing == HL_BY_TOKEN) &&
         std::ranges::none_of(event.labels, &LabelRule::at_end);
}

}  // namespace hookline
