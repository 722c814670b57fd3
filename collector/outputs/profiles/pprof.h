// Call paths and the stacks of events as a gzipped profile.proto, which pprof reads.
#pragma once

#include "base/sink.h"
#include "model/snapshot.h"

namespace hookline {

// A sample for each path, with its calls and its self time. Each kind of stack that the report has
// adds sample types of its own, and its samples are 0 in all others. Throws Error.
void write_pprof(const Snapshot& snapshot, const Sink& sink);

}  // namespace hookline
