// The sites and semaphores through which the lane and a collector signal to each other.
#pragma once

#include <hookline/lane_layout.h>

#pragma GCC visibility push(hidden)
extern "C" {
void hookline_lane_wanted() noexcept;
void hookline_lane_made() noexcept;
extern uint16_t hookline_lane_semaphores[hookline::lane::control_count];
}
#pragma GCC visibility pop

namespace hookline::lane {

inline bool is_raised(ControlKind control) {
  return __atomic_load_n(&hookline_lane_semaphores[control], __ATOMIC_RELAXED) != 0;
}

}  // namespace hookline::lane
