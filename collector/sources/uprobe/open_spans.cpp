#include "sources/uprobe/open_spans.h"

#include <algorithm>
#include <vector>

#include "adapters/calls.h"
#include "model/stopped_time.h"

namespace hookline {
namespace {

std::uint64_t nanoseconds_between(Clock::time_point from, Clock::time_point until) {
  return static_cast<std::uint64_t>(std::max(until - from, Nanoseconds{}).count());
}

// The kernel keeps an abandoned call too. It is deeper than its stack now is, or else a later call
// has taken its depth.
std::vector<const RawOpenSpan*> calls_on_the_stacks(const RawCounts::Open& open, EventId event) {
  std::map<std::pair<CallStack, std::uint64_t>, const RawOpenSpan*> by_stack_and_depth;
  for (const RawOpenSpan& call : open.spans) {
    if (call.event != event) continue;
    const auto depth = open.call_depths.find({event, call.stack});
    if (depth == open.call_depths.end() || call.call_depth > depth->second) continue;
    const RawOpenSpan*& latest = by_stack_and_depth[{call.stack, call.call_depth}];
    if (latest == nullptr || latest->start_ns < call.start_ns) latest = &call;
  }
  std::vector<const RawOpenSpan*> calls;
  calls.reserve(by_stack_and_depth.size());
  for (const auto& [place, call] : by_stack_and_depth) calls.push_back(call);
  return calls;
}

std::vector<const RawOpenSpan*> spans_under_way(const RawCounts::Open& open, EventId id,
                                                const EventRule& event) {
  if (follows_calls(event)) return calls_on_the_stacks(open, id);
  std::vector<const RawOpenSpan*> spans;
  if (!is_never_abandoned(event)) return spans;
  for (const RawOpenSpan& span : open.spans) {
    if (span.event == id) spans.push_back(&span);
  }
  return spans;
}

}  // namespace

OpenAtExitByRow find_open_at_exit(const RawCounts& counts,
                                  const std::map<EventId, const EventRule*>& watched,
                                  Clock::time_point exit) {
  OpenAtExitByRow rows;
  for (const auto& [id, event] : watched) {
    if (is_pause(event->kind())) continue;
    for (const RawOpenSpan* span : spans_under_way(counts.open, id, *event))
      rows[{id, span->row}].add({1, nanoseconds_between(moment_at(span->start_ns), exit)});
  }
  return rows;
}

void add_cut_pause(Losses& lost, Period part, bool is_gc_pause) {
  const std::uint64_t length_ns = nanoseconds_between(part.from, part.until);
  lost.cut_stopped.add({length_ns, length_ns});
  if (is_gc_pause) lost.cut_gc_pause.add({length_ns, length_ns});
}

void measure_cut_pauses(Losses& lost, const RawCounts& counts,
                        const std::map<EventId, const EventRule*>& watched, Period period) {
  // Those of an adapter's [pauses] table. Only an operation of the collector settles the kind.
  const hl_losses& own = counts.losses;
  if (own.cut_pause_end_ns != 0)
    add_cut_pause(lost, {period.from, moment_at(own.cut_pause_end_ns)}, false);
  if (own.pause.start_ns != 0)
    add_cut_pause(lost, {moment_at(own.pause.start_ns), period.until}, own.pause.is_gc != 0);

  // Those that are ordinary spans.
  for (const auto& [id, event] : watched) {
    if (!is_pause(event->kind())) continue;
    const bool is_gc_pause = event->kind() == EventKind::gc_pause;
    // If a begin was dropped, an end without one need not be of a pause from before the watch.
    const auto ends = counts.rows.find({id, HL_STRAY_ENDS_ROW});
    if (ends != counts.rows.end() && own.begins_dropped == 0)
      add_cut_pause(lost, {period.from, moment_at(ends->second.totals.max_ns)}, is_gc_pause);
    for (const RawOpenSpan* span : spans_under_way(counts.open, id, *event))
      add_cut_pause(lost, {moment_at(span->start_ns), period.until}, is_gc_pause);
  }
}

}  // namespace hookline
