// Keeps SIGKILL from interrupting the kernel's work on a link.
//
// To put a breakpoint in or take it out, the kernel must fetch the target's page, and it fetches
// none for a task that is being killed. A task that is killed while it makes or closes a link so
// leaves the breakpoints in and the semaphores raised, with no link left that could be closed.
//
// Nothing here allocates or takes a lock. Where no process can be started, the caller does the
// work.
#pragma once

#include <functional>

#include "base/file.h"

namespace hookline {

// Does the work in a short-lived process that shares the collector's memory and descriptors, and
// that outlives the collector if need be. The work sets the caller's errno, and counts as its CPU
// time. It must neither throw, allocate nor take a lock, which a killed thread may hold.
void run_shielded(const std::function<void()>& work);

void close_shielded(Fd& link);

[[nodiscard]] bool is_shield(int pid);

// For the watchdog, once the collector has ended.
void await_shields();

// Hands the descriptor to a process that then exits, which no signal can interrupt, and waits for
// that. It is for a caller that has its descriptors to itself, since that process holds all of
// them.
void close_by_exit(int descriptor);

}  // namespace hookline
