#include "processes/pace.h"

#include <algorithm>

namespace hookline {
namespace {

using namespace std::chrono_literals;

constexpr Nanoseconds shortest_interval = 1ms;
constexpr Nanoseconds polling_interval = 256ms;
constexpr Nanoseconds between_double_checks = 2ms;
constexpr Nanoseconds safety_net_interval = 30s;
constexpr int price_of_work = 100;
constexpr Nanoseconds most_credit = 60s;  // reading a large library for the first time fits in it

}  // namespace

void Pace::expect_change(Clock::time_point at) {
  next_ = std::min(next_, std::max(at, paid_until_));
  interval_ = shortest_interval;
}

void Pace::scanned(Clock::time_point now, Nanoseconds cost, Loads loads, size_t crowd) {
  paid_until_ = std::min(std::max(paid_until_, now - most_credit) + price_of_work * cost,
                         now + safety_net_interval);
  switch (loads) {
    case Loads::unhurried: interval_ = std::min(2 * interval_, safety_net_interval); break;
    case Loads::polled: interval_ = std::min(2 * interval_, polling_interval); break;
    case Loads::held:
      interval_ = std::max(2 * polling_interval, static_cast<long>(crowd) * between_double_checks);
      break;
    // The kernel tells of a mapping before it is made, and the process may be slow to go on.
    case Loads::announced:
      interval_ = 4 * interval_ > polling_interval ? safety_net_interval : 4 * interval_;
  }
  next_ = std::max(now + interval_, paid_until_);
}

}  // namespace hookline
