// Process events without BPF. A pidfd tells of each exit at once. Forks and execs are found by
// polling /proc, so a short process can go unseen.
#pragma once

#include <memory>

#include "processes/feed.h"
#include "processes/scope.h"

namespace hookline {

// The arguments must outlive it. Throws Error.
std::unique_ptr<ProcessFeed> make_polling_feed(const Scope& scope);

}  // namespace hookline
