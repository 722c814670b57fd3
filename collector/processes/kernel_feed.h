// The kernel keeps the set of the processes in the scope, and reports on them through a ring
// (bpf/processes.bpf.h).
#pragma once

#include <memory>

#include "kernel/programs.h"
#include "processes/feed.h"
#include "processes/scope.h"

namespace hookline {

// The arguments must outlive it. Throws Error.
std::unique_ptr<ProcessFeed> make_kernel_feed(const Scope& scope, Programs& programs);

}  // namespace hookline
