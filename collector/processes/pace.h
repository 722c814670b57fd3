// When to look at a process next: soon after a sign of change, and then ever more rarely.
#pragma once

#include "base/time.h"

namespace hookline {

// How the collector would learn that the process has loaded a library.
enum class News { by_polling, from_the_process, from_the_kernel };

class Pace {
 public:
  explicit Pace(Clock::time_point first_look) : next_{first_look} {}

  void expect_change(Clock::time_point at);

  // A process may use up a hundredth of the collector's time, on average. Those that tell of their
  // own libraries are only double-checked, and the `crowd` of all processes shares one rate for
  // that.
  void looked(Clock::time_point now, Nanoseconds cost, News news, size_t crowd = 1);

  [[nodiscard]] Clock::time_point next() const { return next_; }

 private:
  Clock::time_point next_;
  Clock::time_point paid_until_;
  Nanoseconds interval_ = std::chrono::milliseconds{64};
};

}  // namespace hookline
