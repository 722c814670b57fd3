// Tries a probe on the collector's own code, to learn what this kernel does with one.
#pragma once

#include "kernel/closer.h"
#include "kernel/programs.h"

namespace hookline {

// Whether a probe on the ten-byte nop becomes a call, which is cheaper than a trap. A kernel that
// does not know that nop refuses it, or steps through it slowly.
bool long_nop_becomes_call(Programs& programs, Closer& closer);

// What a hit takes before the BPF program does any work.
struct TrapCost {
  Nanoseconds alone;
  Nanoseconds each_further_link;  // on the same site, for whichever process
};

// Takes a millisecond or two. Where the trial fails, it answers with a cost that is too high.
TrapCost measure_trap(Programs& programs, Closer& closer);

// Fires a probe `times` times, and returns what the kernel counted. Turns counting on.
std::uint64_t count_own_probe(Programs& programs, unsigned times);

}  // namespace hookline
