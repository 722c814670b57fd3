// The source that polls the counters which a runtime keeps for itself.
//
// It needs no BPF, no probes and no right beyond that of reading the process, and the process does
// no work for it. In return it gets totals and no single events, so any other source of an event is
// better. It gives the events that those lack, and the gauges always.
//
// Counters run from the runtime's start. So a runtime that starts during the watch is counted
// exactly, however late it is found. For any other, the first reading is subtracted.
#pragma once

#include <memory>

#include "sources/counters/reader.h"
#include "sources/source.h"

namespace hookline {

std::unique_ptr<Source> make_counter_source(const SourceContext& context, CounterRuntime runtime);

}  // namespace hookline
