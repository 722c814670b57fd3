#include "outputs/top/history.h"

#include <algorithm>

#include "model/stopped_time.h"

namespace hookline::top {
namespace {

// A process can write anything into its lane, so a counter may fall.
std::uint64_t gain(std::uint64_t before, std::uint64_t now) { return now - std::min(before, now); }

Figures totals_of(const ProcessReport& report) {
  Figures totals{report.seconds};
  Row pauses;
  for (const Row& row : report.rows) {
    totals.events += row.count;
    if (row.kind() == EventKind::class_load) totals.loads += row.count;
    if (is_pause(row.kind())) pauses.add(row);
  }
  totals.pauses = pauses.count + (report.is_in_pause ? 1 : 0);
  totals.durations = pauses.durations.value_or(Durations{});
  totals.paused_seconds = in_seconds(polled_stopped_ns(report).value_or(totals.durations.total_ns));
  return totals;
}

}  // namespace

void History::add(const ProcessReport& report, double longest_window) {
  Figures now = totals_of(report);
  Interval interval{.seconds = std::max(0.0, now.seconds - totals_.seconds),
                    .pauses = gain(totals_.pauses, now.pauses),
                    .loads = gain(totals_.loads, now.loads),
                    .events = gain(totals_.events, now.events)};
  Buckets buckets;
  for (const auto& [middle, count] : now.durations.histogram) {
    const auto known = totals_.durations.histogram.find(middle);
    const std::uint64_t before = known == totals_.durations.histogram.end() ? 0 : known->second;
    if (count > before) buckets.emplace_back(middle, count - before);
  }
  if (!buckets.empty()) {
    // Only a new record is known exactly.
    interval.longest_ns = now.durations.max_ns > totals_.durations.max_ns
                              ? now.durations.max_ns
                              : std::min(buckets.back().first, now.durations.max_ns);
    interval.buckets = std::make_shared<const Buckets>(std::move(buckets));
  }

  const double paused = std::max(0.0, now.paused_seconds - totals_.paused_seconds);
  const bool stood_still = interval.pauses == 0 && !interval.buckets && paused == 0;
  // Others came and went, and none was long enough to be the one that seemed to go on.
  if (!stood_still && paused < covered_seconds_ / 2) {
    ++abandoned_;
    for (size_t age = 0; age < std::min(covered_, intervals_.size()); ++age)
      intervals_[age].ends_in_pause = false;
    covered_ = 0;
  }
  const std::uint64_t open = gain(now.durations.samples(), now.pauses);
  abandoned_ = std::min(abandoned_, open);
  interval.ends_in_pause = open > abandoned_;
  intervals_.push_front(interval);
  totals_ = std::move(now);

  if (stood_still && interval.ends_in_pause) {
    ++covered_;
    covered_seconds_ += interval.seconds;
  } else {
    deal_out(paused, polled_stopped_ns(report).has_value());
    covered_ = 0;
    covered_seconds_ = 0;
  }
  forget(longest_window);
}

// What is left over came from pauses on several threads at once.
void History::deal_out(double paused_seconds, bool is_polled) {
  const auto fill = [&](Interval& interval) {
    const double share = std::min(paused_seconds, interval.seconds - interval.paused_seconds);
    interval.paused_seconds += share;
    paused_seconds -= share;
  };
  for (size_t age = 1; age <= covered_ && age < intervals_.size(); ++age) fill(intervals_[age]);
  fill(intervals_.front());
  for (size_t age = 1; age < intervals_.size() && (is_polled || intervals_[age].ends_in_pause);
       ++age)
    fill(intervals_[age]);
}

void History::forget(double longest_window) {
  double seconds = 0;
  size_t needed = 0;
  for (; needed < intervals_.size() && seconds < longest_window; ++needed)
    seconds += intervals_[needed].seconds;
  intervals_.resize(std::min(intervals_.size(), std::max(needed, least_intervals)));
  for (size_t age = needed; age < intervals_.size(); ++age) intervals_[age].buckets.reset();
}

double History::paused_in(size_t age) const {
  return age < covered_ ? intervals_[age].seconds : intervals_[age].paused_seconds;
}

double History::open_pause_seconds() const { return covered_seconds_; }

Figures History::figures(double window) const {
  if (window == whole_watch) {
    Figures all = totals_;
    all.paused_seconds = std::min(all.seconds, all.paused_seconds + covered_seconds_);
    return all;
  }
  Figures sum;
  for (size_t age = 0; age < intervals_.size(); ++age) {
    const Interval& interval = intervals_[age];
    if (age != 0 && sum.seconds + interval.seconds / 2 > window) break;
    sum.seconds += interval.seconds;
    sum.paused_seconds += paused_in(age);
    sum.pauses += interval.pauses;
    sum.loads += interval.loads;
    sum.events += interval.events;
    if (!interval.buckets) continue;
    sum.durations.max_ns = std::max(sum.durations.max_ns, interval.longest_ns);
    for (const auto& [middle, count] : *interval.buckets) sum.durations.histogram[middle] += count;
  }
  return sum;
}

std::vector<double> History::paused_shares(size_t most) const {
  std::vector<double> shares;
  for (size_t age = std::min(most, intervals_.size()); age-- > 0;)
    shares.push_back(intervals_[age].seconds > 0 ? paused_in(age) / intervals_[age].seconds : 0);
  return shares;
}

}  // namespace hookline::top
