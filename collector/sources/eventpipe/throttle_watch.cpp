#include "sources/eventpipe/throttle_watch.h"

#include <algorithm>

namespace hookline {
namespace {

constexpr size_t max_readings = 1024;
constexpr Nanoseconds search_interval = std::chrono::seconds{2};
constexpr Nanoseconds usual_period = std::chrono::milliseconds{100};

}  // namespace

bool was_throttled_throughout(const ThrottleReading& before, const ThrottleReading& after,
                              Nanoseconds pause, Nanoseconds quota) {
  const std::int64_t throttled_periods = after.throttled_periods - before.throttled_periods;
  // The first period may have begun with time to spare.
  return throttled_periods > 0 &&
         4 * throttled_periods >= 3 * (after.periods - before.periods - 1) &&
         2 * pause >= 3 * std::min(quota, usual_period) &&
         3 * (after.throttled - before.throttled) >= after.time - before.time;
}

void ThrottleWatch::find_limits(int thread) {
  std::optional<std::vector<CpuLimit>> limits = find_cpu_limits(thread);
  if (!limits) return;  // it has ended, and its last pauses may still come
  std::vector<Limit> found;
  for (CpuLimit& limit : *limits) {
    const auto known = std::ranges::find(limits_, limit.inode, &CpuLimit::inode);
    found.push_back({std::move(limit)});
    if (known != limits_.end()) found.back().readings = known->readings;
  }
  limits_ = std::move(found);
}

void ThrottleWatch::take_readings() {
  for (Limit& limit : limits_) {
    const std::optional<Throttling> totals = read_throttling(limit);
    if (!totals) continue;
    if (limit.readings.size() == max_readings) limit.readings.pop_front();
    limit.readings.push_back({*totals, Clock::now()});
  }
}

void ThrottleWatch::poll(int thread, Nanoseconds interval) {
  const Clock::time_point now = Clock::now();
  if (now < next_poll_) return;
  if (now >= next_search_) {
    next_search_ = now + std::max(search_interval, 100 * interval);
    find_limits(thread);
  }
  take_readings();
  next_poll_ = limits_.empty() ? next_search_ : now + interval;
}

void ThrottleWatch::add(SlowPause pause) {
  const Clock::time_point from = moment_at(pause.at_ns);
  const Nanoseconds length{pause.duration_ns};
  take_readings();
  for (const Limit& limit : limits_) {
    const std::deque<ThrottleReading>& readings = limit.readings;
    const auto inside = std::ranges::upper_bound(readings, from, {}, &ThrottleReading::time);
    const auto after =
        std::ranges::lower_bound(readings, from + length, {}, &ThrottleReading::time);
    if (inside == readings.begin() || after == readings.end() ||
        !was_throttled_throughout(inside[-1], *after, length, limit.quota))
      continue;
    pause.verdict = PauseVerdict::throttled;
    pause.throttled = true;
  }
  log_.add(std::move(pause));
}

}  // namespace hookline
