#include "sources/eventpipe/event_tally.h"

#include <hookline_bpf/abi.h>

#include <algorithm>
#include <bit>

#include "base/text.h"
#include "model/merge.h"

namespace hookline {
namespace {

std::uint64_t nanoseconds_in(Nanoseconds duration) {
  return static_cast<std::uint64_t>(std::max(duration, Nanoseconds{}).count());
}

// The same buckets as the kernel's: the top of a fixed one, or the middle of a fine one.
std::uint64_t bucket_for(std::uint64_t nanoseconds, bool is_fixed) {
  constexpr std::array<std::uint64_t, HL_FIXED_BOUNDS + 1> tops{HL_FIXED_BOUNDS_NS, UINT64_MAX};
  if (is_fixed) return *std::ranges::lower_bound(tops, nanoseconds);
  const std::uint64_t width =
      std::max<std::uint64_t>(std::bit_floor(nanoseconds) / HL_SUB_BUCKETS, 1);
  return nanoseconds - nanoseconds % width + width / 2;
}

void cut_long_labels(Labels& labels) {
  for (auto& [name, value] : labels) {
    if (value.size() > HL_MAX_TEXT)
      value = valid_utf8(value.substr(0, HL_MAX_TEXT)).append(cut_text_mark);
  }
}

}  // namespace

Row* EventTally::count(EventKind kind, Labels labels) {
  const auto wanted = settings_.wanted.find(kind);
  if (wanted == settings_.wanted.end()) return nullptr;
  if (is_class_event(kind) && !settings_.names_classes) labels.clear();
  std::map<Labels, Row>& rows = rows_[kind];
  if (rows.size() >= settings_.max_rows && !rows.contains(labels)) labels = {{"overflow", "true"}};
  const auto [entry, is_new] = rows.try_emplace(labels);
  Row& row = entry->second;
  if (is_new) {
    row = {.name = std::string{name_of(kind)}, .labels = labels, .source = RowSource::events};
    if (wanted->second) row.durations.emplace();
  }
  ++row.count;
  return &row;
}

void EventTally::add(Occurrence event) {
  cut_long_labels(event.labels);
  Row* const row = count(event.kind, event.labels);
  if (row == nullptr) return;
  if (event.duration && row->durations) {
    const std::uint64_t nanoseconds = nanoseconds_in(*event.duration);
    event.duration = Nanoseconds{nanoseconds};
    row->durations->total_ns = capped_sum(row->durations->total_ns, nanoseconds);
    row->durations->max_ns = std::max(row->durations->max_ns, nanoseconds);
    ++row->durations->histogram[bucket_for(nanoseconds, settings_.has_fixed_buckets)];
  }
  if (is_class_event(event.kind) && !settings_.names_classes) event.labels.clear();
  listen_(event);
}

// A pause counts only when it ends, and any other span as soon as it begins.
void EventTally::add_unended(const Occurrence& span, Clock::time_point until, bool has_exited) {
  if (!settings_.wanted.contains(span.kind)) return;
  const std::uint64_t length_ns = nanoseconds_in(until - span.from);
  if (is_pause(span.kind)) {
    const CutTime cut{length_ns, length_ns};
    return lost_.add({.unpaired = 1,
                      .cut_pauses = 1,
                      .cut_stopped = cut,
                      .cut_gc_pause = span.kind == EventKind::gc_pause ? cut : CutTime{}});
  }
  Row* const row = count(span.kind, span.labels);
  if (has_exited && row->durations) {
    row->durations->open_at_exit.add({1, length_ns});
  } else {
    ++lost_.unpaired;
  }
}

void EventTally::add_stray_end(EventKind kind) {
  if (settings_.wanted.contains(kind))
    lost_.add({.unpaired = 1, .cut_pauses = is_pause(kind) ? 1U : 0U});
}

void EventTally::add_reading(std::string_view gauge, const Labels& labels, std::int64_t value,
                             Clock::time_point time) {
  if (!settings_.gauges.contains(gauge)) return;
  if (gauge == heap_after_gc_bytes && labels.empty())
    heap_after_gc_.add(nanoseconds_at(time), value);
  gauges_.try_emplace({gauge, labels}, Gauge{std::string{gauge}, labels, value})
      .first->second.add_reading(value);
}

void EventTally::add_to(ProcessReport& report) const {
  for (const auto& [kind, is_span] : settings_.wanted) {
    Row& none = report.rows.emplace_back(
        Row{.name = std::string{name_of(kind)}, .source = RowSource::events});
    if (is_span) none.durations.emplace();
  }
  for (const auto& [kind, rows] : rows_) {
    for (const auto& [labels, row] : rows) report.rows.push_back(row);
  }
  consolidate(report.rows);
  for (const auto& [key, gauge] : gauges_) report.gauges.push_back(gauge);
  report.memory.heap_after_gc = heap_after_gc_;
  report.slow_pauses.are_judged = std::ranges::any_of(report.rows, is_pause, &Row::kind);
  report.lost.add(lost_);
}

}  // namespace hookline
