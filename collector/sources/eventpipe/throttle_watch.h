// Judges the slow pauses of a runtime that has no probe at them, by its cgroups' cpu.stat.
//
// A pause is heard of only after it has ended, so the counters are polled, and the readings on both
// sides of it also cover some time in which the program ran. The verdict is `throttled` only if the
// limit was hit in nearly every period between them, and the pause was too long to have slipped
// through. Any other is `unknown`.
#pragma once

#include <deque>
#include <vector>

#include "base/time.h"
#include "model/pause_log.h"
#include "processes/cgroups.h"

namespace hookline {

struct ThrottleReading : Throttling {
  Clock::time_point time;
};

// `quota` is the CPU time that the cgroup allows in each period.
bool was_throttled_throughout(const ThrottleReading& before, const ThrottleReading& after,
                              Nanoseconds pause, Nanoseconds quota);

class ThrottleWatch {
 public:
  // Call it often. It reads the cgroups of that thread when a reading is due.
  void poll(int thread, Nanoseconds interval);
  [[nodiscard]] Clock::time_point next_poll() const { return next_poll_; }

  // Its time is by the monotonic clock.
  void add(SlowPause pause);
  void hand_to(Observation& seen) { log_.hand_to(seen); }

 private:
  struct Limit : CpuLimit {
    std::deque<ThrottleReading> readings{};
  };

  void find_limits(int thread);
  void take_readings();

  std::vector<Limit> limits_;
  Clock::time_point next_poll_;
  Clock::time_point next_search_;
  PauseLog log_;
};

}  // namespace hookline
