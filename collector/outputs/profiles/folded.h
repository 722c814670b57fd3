// Call paths and the stacks of events as folded stacks, which flame graph tools read.
#pragma once

#include "base/sink.h"
#include "model/snapshot.h"

namespace hookline {

// A line for each path: its methods from the outermost, joined by `;`, a space, and its self time
// in nanoseconds.
//
// The stacks of events follow, each under a first frame that names its measure, such as
// "[exceptions]". Every tool adds up the last column of all lines. So in a file that has methods, a
// stack has 0 there, and its figure is one more frame: "[exceptions];main;[exception E];[7] 0".
void write_folded(const Snapshot& snapshot, const Sink& sink);

}  // namespace hookline
