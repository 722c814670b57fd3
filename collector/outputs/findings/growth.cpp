#include "outputs/findings/growth.h"

#include <algorithm>

#include "model/snapshot.h"

namespace hookline {
namespace {

constexpr size_t least_slices = 6;
// Each part of the watch must show this much of the rise that an even growth would give it.
constexpr double share_of_even_rise = 0.25;

double seconds_at(const LevelSlice& slice) { return in_seconds(slice.at_ns); }

double ceiling_of(std::span<const LevelSlice> slices) {
  return static_cast<double>(std::ranges::max(slices, {}, &LevelSlice::low).low);
}

// The slope of the last tooth lifts the floor too. It is no growth if the teeth start from one
// level, and this one has not outgrown those before it.
bool ends_in_level_teeth(std::span<const LevelSlice> slices, double length, double gain) {
  const auto is_trough = [&](size_t at) {
    return static_cast<double>(slices[at - 1].low - slices[at].low) > gain / 50;
  };
  size_t last = slices.size() - 1;
  while (last > 0 && !is_trough(last)) --last;
  for (size_t earlier = last; earlier > 0; --earlier) {
    const double apart = (seconds_at(slices[last]) - seconds_at(slices[earlier])) / length;
    if (apart < 0.1 || !is_trough(earlier)) continue;
    const double least_rise = share_of_even_rise * gain * apart;
    return static_cast<double>(slices[last].low - slices[earlier].low) < least_rise &&
           static_cast<double>(slices.back().low) < ceiling_of(slices.first(last)) + least_rise;
  }
  return false;
}

}  // namespace

std::int64_t floor_of(std::span<const LevelSlice> slices) {
  return std::ranges::min(slices, {}, &LevelSlice::low).low;
}

std::span<const LevelSlice> without_exit(std::span<const LevelSlice> slices, double end) {
  constexpr double longest_exit_seconds = 2;
  if (slices.empty()) return slices;
  const auto peak = std::ranges::max_element(slices, {}, &LevelSlice::low);
  const bool is_exit = end - seconds_at(*peak) < std::min(longest_exit_seconds, end / 10);
  return is_exit ? std::span{slices.begin(), peak + 1} : slices;
}

bool can_show_growth(std::span<const LevelSlice> slices, double end, const GrowthRule& rule) {
  return slices.size() >= least_slices && end - seconds_at(slices.front()) >= rule.least_seconds;
}

std::optional<Growth> find_growth(std::span<const LevelSlice> slices, double end,
                                  const GrowthRule& rule) {
  if (!can_show_growth(slices, end, rule)) return std::nullopt;
  const double start = seconds_at(slices.front());
  const double length = end - start;
  // The reading that held at that share of the watch.
  const auto slice_at = [&](double share) {
    return std::ranges::upper_bound(slices.subspan(1), start + share * length, {}, seconds_at) - 1;
  };
  const auto floor_from = [&](double share) {
    return static_cast<double>(floor_of({slice_at(share), slices.end()}));
  };
  const double reached = floor_from(0.95);
  const double gain = reached - floor_from(0);
  const auto rises = [&](double from, double until) {
    return floor_from(until) - floor_from(from) >= share_of_even_rise * gain * (until - from);
  };
  // The floor of a level that merely wavers rises too, but never above its earlier readings.
  const double above_first_half = reached - ceiling_of({slices.begin(), slice_at(0.5) + 1});
  if (gain < rule.least_share * floor_from(0) || above_first_half < rule.least_bytes ||
      !rises(0, 0.5) || !rises(0.5, 0.8) || !rises(0.8, 0.95) ||
      ends_in_level_teeth(slices, length, gain))
    return std::nullopt;
  return Growth{floor_of(slices), slices.back().low, seconds_at(slices.back()) - start};
}

}  // namespace hookline
