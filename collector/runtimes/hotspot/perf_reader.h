// Finds and reads the performance counters of a running JVM.
//
// A JVM normally keeps them in a file that it maps, /tmp/hsperfdata_USER/PID. That file is found
// among its mappings, so containers and other temporary folders make no difference, and it stays
// open here, so its last values can be read after the JVM has exited and deleted it. It is read and
// never mapped, since the JVM's user could cut it short. Under -XX:+PerfDisableSharedMem there is
// no file, and the same block is read from the process's memory.
#pragma once

#include "sources/counters/reader.h"

namespace hookline::hotspot {

extern const CounterRuntime perf_counters;

}  // namespace hookline::hotspot
