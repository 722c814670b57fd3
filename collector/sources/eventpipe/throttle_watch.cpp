#include "sources/eventpipe/throttle_watch.h"

#include <algorithm>

#include "processes/cgroups.h"

namespace hookline {
namespace {

constexpr size_t max_readings = 1024;
constexpr Nanoseconds search_interval = std::chrono::seconds{2};
constexpr Nanoseconds usual_period = std::chrono::milliseconds{100};

ThrottleReading read_throttling(const Fd& cgroup) {
  const auto number = [&cgroup](std::string_view key) {
    return read_cgroup_number(cgroup, "cpu.stat", key).value_or(0);
  };
  return {
      Clock::now(), number("nr_periods"), number("nr_throttled"),
      Nanoseconds{number("throttled_time")} + std::chrono::microseconds{number("throttled_usec")}};
}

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
  std::vector<Fd> cgroups = open_cgroups(thread, "cpu");
  if (cgroups.empty()) return;  // it has ended, and its last pauses may still come
  std::vector<Limit> found;
  for (Fd& cgroup : cgroups) {
    const auto quota = read_cpu_quota(cgroup);
    if (!quota) continue;
    const auto known = std::ranges::find(limits_, version_of(cgroup).inode, [](const Limit& limit) {
      return version_of(limit.cgroup).inode;
    });
    found.push_back({std::move(cgroup), *quota});
    if (known != limits_.end()) found.back().readings = known->readings;
  }
  limits_ = std::move(found);
}

void ThrottleWatch::take_readings() {
  for (Limit& limit : limits_) {
    if (limit.readings.size() == max_readings) limit.readings.pop_front();
    limit.readings.push_back(read_throttling(limit.cgroup));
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
  for (const auto& [cgroup, quota, readings] : limits_) {
    const auto inside = std::ranges::upper_bound(readings, from, {}, &ThrottleReading::time);
    const auto after =
        std::ranges::lower_bound(readings, from + length, {}, &ThrottleReading::time);
    if (inside == readings.begin() || after == readings.end() ||
        !was_throttled_throughout(inside[-1], *after, length, quota))
      continue;
    pause.verdict = PauseVerdict::throttled;
    pause.throttled = true;
  }
  log_.add(std::move(pause));
}

}  // namespace hookline
