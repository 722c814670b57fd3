// Which events go down the stream, and with which fields.
#pragma once

#include "adapters/adapter.h"
#include "adapters/selection.h"

namespace hookline {

// Sets `streamed`, `for_timeline` and `fields`. It needs all of the event's labels, wanted or not.
void choose_streaming(EventRule& event, const Selection& selection);

}  // namespace hookline
