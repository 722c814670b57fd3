// Call paths as a gzipped profile.proto, which pprof reads.
#pragma once

#include "base/sink.h"
#include "model/snapshot.h"

namespace hookline {

// A sample for each path, with its calls and its self time. Throws Error.
void write_pprof(const Snapshot& snapshot, const Sink& sink);

}  // namespace hookline
