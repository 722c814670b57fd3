#include "sources/uprobe/plan/streaming.h"

#include <algorithm>

namespace hookline {
namespace {

bool is_on_timeline(const EventRule& event) {
  return (event.is_span() && is_pause(event.kind())) || event.kind() == EventKind::class_load;
}

}  // namespace

void choose_streaming(EventRule& event, const Selection& selection) {
  if (event.is_gauge()) return;  // a reading is no event
  event.for_timeline = is_on_timeline(event) &&
                       (selection.timeline == TimelineUse::always ||
                        (selection.timeline == TimelineUse::outside_the_lane && !event.from_hook));
  event.streamed = selection.streams || event.for_timeline;
  event.is_streamed_by_lane = selection.streams_only_slow_calls && event.is_standard_call;
  if (!selection.streams) return event.fields.clear();
  if (!event.from_hook) {
    event.fields = event.labels;
    for (const SumRule& sum : event.sums)
      event.fields.push_back(
          {sum.name, {{Piece::Kind::signed_number, {}, sum.argument}}, sum.at_end});
  }
  std::stable_partition(event.fields.begin(), event.fields.end(),
                        [](const LabelRule& field) { return !field.at_end; });
}

}  // namespace hookline
