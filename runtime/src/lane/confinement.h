// Keeps the lane from killing a process that confines itself.
//
// Strict seccomp and PR_SET_TSC make reading the cycle counter fatal for the thread that asks for
// them. A seccomp filter can make any system call fatal, and clock_gettime may be one. A thread
// cannot find out about either without a system call, so the lane has to see the request itself,
// before it returns.
//
// Requests go through libc's prctl or syscall; libseccomp uses those too. When a lane opens, and no
// sooner, both functions are rebound to stand-ins (rebinding.h). A stand-in notes a request and
// passes it on. From then on the lane counts as before, but does not read the clock that the
// request has made dangerous.
//
// Some requests pass no stand-in: those of a static program, those in inline assembly, and those
// through an address that was saved before the lane opened. The kernel tells nobody of them before
// the thread runs on. So a process whose code shows that it may make one gets no clock at all
// (unseen_requests.h). Code can hide that too, which is why the system calls that grow a lane rely
// on a collector's look at the thread instead (consent.h).
#pragma once

#include <hookline/lane_layout.h>
#include <hookline/layout.h>

#include <atomic>

#include "rebinding.h"

namespace hookline::lane {

// Requests that took the cycle counter from a thread, or that are under way.
extern constinit std::atomic<uint32_t> counter_bans;

inline bool may_have_lost_counter() { return counter_bans.load(std::memory_order_relaxed) != 0; }

// Whether any thread has asked for any kind of confinement. Ask it during a KernelVisit.
bool may_be_confined() noexcept;

// Whether the stand-ins are in place, and have seen no such request.
bool is_known_to_be_free() noexcept;

// For a process that is about to open its lane. If it is a forked child, then what its parent's
// other threads were doing will never end here.
void forget_threads_of_parent() noexcept;

// For the thread that opens a lane, which may make system calls.
void watch_confinement(Caller caller) noexcept;

// For the constructor of a module with hooks, which may have come after the lane.
void watch_new_module(const hookline_module& module) noexcept;

// For each thread, when it first counts. Whether it may use the clock until a stand-in objects.
bool may_use_clock(Threads threads_at_opening) noexcept;

// A thread that has learnt that system calls are safe for it may rely on that for as long as the
// stamp that it took beforehand is valid, which is until the next request for confinement.
using Stamp = uint32_t;
inline constexpr Stamp no_stamp = 0;
Stamp confinement_stamp() noexcept;
bool is_still_valid(Stamp stamp) noexcept;

// One thread can put a filter on all the others. Its stand-in waits while one of these lives, so a
// check that is made during a visit holds until the visit ends.
class KernelVisit {
 public:
  KernelVisit() noexcept;
  KernelVisit(const KernelVisit&) = delete;
  KernelVisit& operator=(const KernelVisit&) = delete;
  ~KernelVisit() { visitors_.fetch_sub(1, std::memory_order_release); }

 private:
  std::atomic<uint32_t>& visitors_;
};

}  // namespace hookline::lane
