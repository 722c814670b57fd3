// One process's recent past, from readings of its counters, and its figures over a window of that.
//
// A pause is counted when it begins and timed when it ends. So a reading can tell that one is going
// on, and the time of a long one is dealt out to the intervals that it covered. Polled
// stopped time shows no pause going on, so what does not fit an interval goes to those before it.
#pragma once

#include <cstdint>
#include <deque>
#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "model/snapshot.h"

namespace hookline::top {

inline constexpr double whole_watch = std::numeric_limits<double>::infinity();

struct Figures {
  double seconds = 0;         // that they cover
  double paused_seconds = 0;  // never more than that
  std::uint64_t pauses = 0;
  std::uint64_t loads = 0;
  std::uint64_t events = 0;
  Durations durations{};  // of the pauses that ended

  [[nodiscard]] double paused_share() const { return seconds > 0 ? paused_seconds / seconds : 0; }
};

class History {
 public:
  // As many as the widest sparkline shows.
  static constexpr size_t least_intervals = 120;

  // Ends an interval. No window longer than `longest_window` can be asked for afterwards.
  void add(const ProcessReport& report, double longest_window);

  // Of the latest whole intervals whose sum comes nearest to the window, in seconds.
  [[nodiscard]] Figures figures(double window) const;

  // The share of each of the latest intervals that was paused, the oldest first.
  [[nodiscard]] std::vector<double> paused_shares(size_t most) const;

  // The least that the present pause has lasted; 0 until it has covered a whole interval.
  [[nodiscard]] double open_pause_seconds() const;

  [[nodiscard]] double seconds() const { return totals_.seconds; }

 private:
  using Buckets = std::vector<std::pair<std::uint64_t, std::uint64_t>>;

  struct Interval {
    double seconds = 0;
    double paused_seconds = 0;
    std::uint64_t pauses = 0;
    std::uint64_t loads = 0;
    std::uint64_t events = 0;
    std::uint64_t longest_ns = 0;
    std::shared_ptr<const Buckets> buckets{};
    bool ends_in_pause = false;
  };

  void deal_out(double paused_seconds, bool is_polled);
  void forget(double longest_window);
  [[nodiscard]] double paused_in(size_t age) const;

  std::deque<Interval> intervals_;  // the latest first
  Figures totals_;
  std::uint64_t abandoned_ = 0;  // pauses that will never end
  size_t covered_ = 0;           // the latest intervals, which the present pause has covered
  double covered_seconds_ = 0;
};

}  // namespace hookline::top
