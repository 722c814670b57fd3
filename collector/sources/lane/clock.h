// Finds out for the lanes whether the cycle counter can be trusted, and how fast it runs.
#pragma once

#include <hookline/lane_layout.h>

#include <optional>

#include "base/time.h"

namespace hookline {

// Where it is not, a lane reads the time through clock_gettime.
bool is_counter_stable();

class LaneClock {
 public:
  // The measurement starts here, and ends with the first question.
  LaneClock() : first_{take_sample()} {}

  const hookline_lane_clock& setting();

 private:
  struct Sample {
    std::uint64_t ticks;
    Clock::time_point time;
  };

  static Sample take_sample();

  Sample first_;
  std::optional<hookline_lane_clock> setting_;
};

}  // namespace hookline
