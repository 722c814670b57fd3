// The fast lane: hooks count into per-thread records in shared memory, where a collector reads
// them.
//
// An event that the lane does not take traps at its twin site instead, so the lane may refuse one
// at any time. That is how it starts:
//
//   events trap ─ wants_lane ─► the collector sees that the thread has no seccomp filter
//   open_file()  ◄─ offer ─────  and says so, while the thread waits for a moment
//   events trap ─ made_lane ──► it maps the file, so that a crash can lose nothing
//   events count ◄─ counting ──
//
// Under `hookline run` a process hands its file over before its own code runs (launcher.cpp).
//
// Counting makes no system call, takes no lock and does not call malloc, so a hook may fire in a
// signal handler or a sandbox. Only growing needs the kernel (space.h), and a thread first gets a
// collector's consent for that (consent.h). The clock is read only while the process is known to
// allow it (confinement.h).
//
// Nothing that is read from the file is used as an address. The threads' state is in memory that
// the kernel wipes in a forked child, which so starts afresh. Each copy of the runtime library has
// a lane of its own, and needs no registry.
#pragma once

#include <hookline/layout.h>

namespace hookline::lane {

// Points a module that has just been loaded at this copy's lane.
void connect(const hookline_module& module) noexcept;

}  // namespace hookline::lane
