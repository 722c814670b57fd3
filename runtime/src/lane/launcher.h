// What the lane does under `hookline run`: it opens before the program's own code runs, and again
// in each forked child, and it turns hooks on for a collector that cannot use probes.
#pragma once

#include <hookline/layout.h>

#include <array>

#include "controls.h"
#include "space.h"

namespace hookline::lane {

// Each is null unless a collector that started this process has answered. They outlive a fork.
extern constinit std::array<const Lease*, max_collectors> leases;

inline bool is_held(const Lease* lease) {
  return lease != nullptr && (load(lease->holder) & holder_mask) != 0;
}

template <typename Predicate>
bool any_lease(Predicate matches) {
  for (const Lease* lease : leases) {
    if (lease == nullptr) return false;
    if (is_held(lease) && matches(*lease)) return true;
  }
  return false;
}

inline bool is_under_run() {
  return any_lease([](const Lease&) { return true; });
}

inline bool times_every_call() {
  return is_raised(time_all) || any_lease([](const Lease& lease) { return lease.time_all != 0; });
}

inline bool turns_hooks_on(const Lease& lease) {
  return lease.all_but_hot != 0 || lease.globs[0] != 0;
}

// For a module's constructor. Outside `hookline run` it only looks at the environment, once.
void meet_launchers(const hookline_module& module) noexcept;

}  // namespace hookline::lane
