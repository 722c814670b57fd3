#include "sources/lane/path_times.h"

#include <algorithm>

namespace hookline {
namespace {

// Of one path, or of all its callees together.
struct Guess {
  double certain = 0;
  double likely = 0;
};

Guess guess_for(const hookline_lane_calls& path, const Guess& callees) {
  // An end can lack its begin, which came before the baseline.
  const std::uint64_t ended = std::min(path.ended, path.calls);
  const auto scaled = [](std::uint64_t nanoseconds, std::uint64_t of_calls,
                         std::uint64_t to_calls) {
    return of_calls == 0 ? 0
                         : static_cast<double>(nanoseconds) *
                               (static_cast<double>(to_calls) / static_cast<double>(of_calls));
  };
  const std::uint64_t slow = std::min(path.slow, ended);
  const double of_slow = scaled(path.slow_ns, path.slow, slow);
  const double estimate = of_slow + scaled(path.total_ns, path.weight, ended - slow);
  const bool is_exact = path.calls != 0 && path.timed == path.calls;
  const double certain = std::max(is_exact ? estimate : of_slow, callees.certain);
  return {certain, is_exact ? certain : std::max(estimate, callees.likely)};
}

std::uint64_t whole(double nanoseconds) {
  return static_cast<std::uint64_t>(std::clamp(nanoseconds + 0.5, 0.0, 0x1p62));
}

}  // namespace

std::vector<PathTime> time_paths(const std::vector<LaneRecords::Path>& paths) {
  std::vector<Guess> own(paths.size());
  std::vector<Guess> callees(paths.size());
  for (size_t index = paths.size(); index-- > 0;) {
    const LaneRecords::Path& path = paths[index];
    callees[index].certain += static_cast<double>(path.totals.cut_ns);
    callees[index].likely += static_cast<double>(path.totals.cut_ns);
    own[index] = guess_for(path.totals, callees[index]);
    if (path.caller == no_record) continue;
    callees[path.caller].certain += own[index].certain;
    callees[path.caller].likely += own[index].likely;
  }

  std::vector<PathTime> times;
  times.reserve(paths.size());
  std::vector<double> shares(paths.size());  // of their uncertain time that a path's callees keep
  for (size_t index = 0; index < paths.size(); ++index) {
    const double share = paths[index].caller == no_record ? 1 : shares[paths[index].caller];
    const double total = own[index].certain + share * (own[index].likely - own[index].certain);
    const Guess& inner = callees[index];
    shares[index] =
        total >= inner.likely ? 1 : (total - inner.certain) / (inner.likely - inner.certain);
    times.push_back({whole(total), whole(total - inner.likely)});
  }
  return times;
}

}  // namespace hookline
