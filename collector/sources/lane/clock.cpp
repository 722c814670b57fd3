#include "sources/lane/clock.h"

#include <algorithm>
#include <thread>

#include "base/file.h"
#include "base/text.h"

namespace hookline {
namespace {

// A sample is good to 50 ns, so the rate is good to one part in 40,000.
constexpr Nanoseconds shortest_measurement = std::chrono::milliseconds{2};

template <typename Reader>
std::uint64_t cost_of_reading(Reader read) {
  constexpr int readings = 16;
  Nanoseconds least = Nanoseconds::max();
  for (int round = 0; round < 32; ++round) {
    const Clock::time_point start = Clock::now();
    for (int reading = 1; reading < readings; ++reading) read();
    least = std::min(least, Clock::now() - start);
  }
  return static_cast<std::uint64_t>(least.count() / readings);
}

}  // namespace

// The kernel keeps its own time by the counter only if that is the same on every CPU.
bool is_counter_stable() {
  const std::string source =
      read_start("/sys/devices/system/clocksource/clocksource0/current_clocksource", 64)
          .value_or("");
  return trim(source) == "tsc" || trim(source) == "arch_sys_counter";
}

// Of several tries, the one that was disturbed least.
LaneClock::Sample LaneClock::take_sample() {
  Sample best{};
  std::uint64_t narrowest = UINT64_MAX;
  for (int round = 0; round < 8; ++round) {
    const std::uint64_t before = hookline_lane_read_cycles();
    const Clock::time_point time = Clock::now();
    if (const std::uint64_t width = hookline_lane_read_cycles() - before; width < narrowest) {
      narrowest = width;
      best = {before + width / 2, time};
    }
  }
  return best;
}

const hookline_lane_clock& LaneClock::setting() {
  if (setting_) return *setting_;
  if (!is_counter_stable())
    return setting_.emplace(hookline_lane_clock{0, cost_of_reading(Clock::now)});
  std::this_thread::sleep_until(first_.time + shortest_measurement);
  const Sample last = take_sample();
  const double ns_per_cycle =
      static_cast<double>((last.time - first_.time).count()) /
      static_cast<double>(std::max<std::uint64_t>(last.ticks - first_.ticks, 1));
  return setting_.emplace(hookline_lane_clock{static_cast<std::uint64_t>(ns_per_cycle * 0x1p32),
                                              cost_of_reading(hookline_lane_read_cycles)});
}

}  // namespace hookline
