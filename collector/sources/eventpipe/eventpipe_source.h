// The source that subscribes to a runtime's own stream of events: .NET's EventPipe.
//
// It needs no BPF, and puts nothing into the process. The runtime does the work of writing each
// event, so the governor cannot limit its cost, and events that can come without bound are asked
// for only on request. diagnostics_socket.h says why a stalled collector cannot hold the process
// up.
#pragma once

#include <memory>

#include "sources/eventpipe/translator.h"
#include "sources/source.h"

namespace hookline {

std::unique_ptr<Source> make_eventpipe_source(const SourceContext& context, PipeRuntime runtime);

}  // namespace hookline
