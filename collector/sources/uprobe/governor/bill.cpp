#include "sources/uprobe/governor/bill.h"

#include <algorithm>

namespace hookline {
namespace {

constexpr size_t items_kept = 16;

// A timed hit that took this much longer than the one before was interrupted.
constexpr int steepest_rise = 4;

// A trap is measured in a tight loop. In a real program it also spoils the caches, and the runtime
// prepares the probe's arguments.
constexpr int allowance_for_side_effects = 2;

}  // namespace

Nanoseconds Bill::add(const hl_reading& reading, Nanoseconds trap) {
  last_work_ = std::min(Nanoseconds{reading.work_ns}, steepest_rise * std::max(last_work_, trap));
  const Nanoseconds estimate = reading.hits * (allowance_for_side_effects * trap + last_work_);
  const Nanoseconds cost = std::min(estimate, Nanoseconds{reading.elapsed_ns});
  latest_.push_back({Nanoseconds{reading.time_ns}, cost});
  if (latest_.size() > items_kept) latest_.pop_front();
  return cost;
}

double Bill::intensity() const {
  if (latest_.size() < 2 || latest_.back().time <= latest_.front().time) return 1;
  Nanoseconds cost = -latest_.front().cost;
  for (const Item& item : latest_) cost += item.cost;
  return seconds_of(cost) / seconds_of(latest_.back().time - latest_.front().time);
}

}  // namespace hookline
