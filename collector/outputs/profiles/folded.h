// Call paths as folded stacks, which flame graph tools read.
#pragma once

#include "base/sink.h"
#include "model/snapshot.h"

namespace hookline {

// A line for each path: its methods from the outermost, joined by `;`, a space, and its self time
// in nanoseconds.
void write_folded(const Snapshot& snapshot, const Sink& sink);

}  // namespace hookline
