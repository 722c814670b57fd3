#include "outputs/stream/timeline_builder.h"

#include <algorithm>
#include <utility>

namespace hookline {

TimeSlice& TimelineBuilder::slice_at(std::uint64_t time_ns) {
  const std::uint64_t at_ns = time_ns - time_ns % timeline_.slice_ns;
  return slices_.try_emplace(at_ns, TimeSlice{at_ns}).first->second;
}

void TimelineBuilder::reach(std::uint64_t time_ns) {
  if (time_ns / timeline_.slice_ns < Timeline::max_slices) return;
  while (time_ns / timeline_.slice_ns >= Timeline::max_slices) timeline_.slice_ns *= 2;
  for (const auto& [at_ns, finer] : std::exchange(slices_, {})) {
    TimeSlice& slice = slice_at(at_ns);
    slice.pauses += finer.pauses;
    slice.paused_ns += finer.paused_ns;
    slice.class_loads += finer.class_loads;
  }
}

void TimelineBuilder::add_pause(Pause pause) {
  const std::uint64_t end_ns = pause.at_ns + pause.duration_ns;
  reach(end_ns);
  ++slice_at(pause.at_ns).pauses;
  for (std::uint64_t from_ns = pause.at_ns; from_ns < end_ns;) {
    TimeSlice& slice = slice_at(from_ns);
    const std::uint64_t until_ns = std::min(end_ns, slice.at_ns + timeline_.slice_ns);
    slice.paused_ns += until_ns - std::exchange(from_ns, until_ns);
  }

  std::vector<Pause>& longest = timeline_.pauses;
  longest.push_back(pause);
  std::ranges::push_heap(longest, std::greater{}, &Pause::duration_ns);
  if (longest.size() <= Timeline::max_pauses) return;
  std::ranges::pop_heap(longest, std::greater{}, &Pause::duration_ns);
  longest.pop_back();
}

void TimelineBuilder::add(EventKind kind, std::uint64_t at_ns, std::uint64_t duration_ns) {
  if (is_pause(kind)) return add_pause({at_ns, duration_ns, kind == EventKind::vm_pause});
  reach(at_ns);
  ++slice_at(at_ns).class_loads;
}

void TimelineBuilder::add_gap(StreamGap gap) {
  std::vector<StreamGap>& gaps = timeline_.gaps;
  gaps.insert(std::ranges::upper_bound(gaps, gap.from_ns, {}, &StreamGap::from_ns), gap);
  if (gaps.size() <= Timeline::max_gaps) return;
  // The two that are nearest become one.
  const auto distance = [](auto earlier) {
    return earlier[1].from_ns - std::min(earlier[0].until_ns, earlier[1].from_ns);
  };
  auto nearest = gaps.begin();
  for (auto earlier = nearest; earlier + 1 != gaps.end(); ++earlier) {
    if (distance(earlier) < distance(nearest)) nearest = earlier;
  }
  nearest->until_ns = std::max(nearest->until_ns, nearest[1].until_ns);
  nearest->events += nearest[1].events;
  gaps.erase(nearest + 1);
}

Timeline TimelineBuilder::finish(std::uint64_t length_ns) && {
  reach(length_ns);
  for (const auto& [at_ns, slice] : slices_) timeline_.slices.push_back(slice);
  std::ranges::sort(timeline_.pauses, {}, &Pause::at_ns);
  return std::move(timeline_);
}

}  // namespace hookline
