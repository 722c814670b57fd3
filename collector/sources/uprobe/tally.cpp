#include "sources/uprobe/tally.h"

#include <fmt/core.h>

#include <algorithm>

#include "adapters/calls.h"
#include "adapters/label_text.h"
#include "base/text.h"
#include "model/call_tree.h"
#include "model/merge.h"
#include "model/stopped_time.h"

namespace hookline {
namespace {

std::string text_of(Piece::Kind kind, std::uint64_t value, const RawCounts& counts) {
  if (const std::optional<std::string> number = spell_number(kind, value)) return *number;
  const auto found = counts.texts.find(value);
  return found == counts.texts.end() ? "" : found->second;
}

// A pause is counted when it ends, and any other span when it begins. But a count must not go down,
// so a span that its end may call off is left out until then, or until the last reading.
std::uint64_t count_of(const EventRule& event, const hl_row& totals, bool is_last) {
  if (event.pause || (!is_last && event.end_when.test != HL_ALWAYS)) return totals.ended;
  return totals.count - std::min(totals.moved, totals.count);
}

Row decode(const EventRule& event, std::uint64_t label_hash, const RawRow& raw,
           const RawCounts& counts, bool is_last) {
  const hl_row& totals = raw.totals;
  Row row{event.name, labels_of(event, totals, counts), count_of(event, totals, is_last)};
  if (event.is_span()) row.durations = Durations{totals.total_ns, totals.max_ns, raw.durations};
  if (follows_calls(event)) row.self_ns = totals.self_ns;
  if (label_hash == HL_OVERFLOW_ROW) row.labels = {{"overflow", "true"}};
  const __u64* value = std::begin(totals.values) + (event.value_count() - event.sums.size());
  for (const SumRule& sum : event.sums) row.sums[sum.name] = static_cast<std::int64_t>(*value++);
  return row;
}

// Several rows may spell one gauge, and the latest of them has its last value. Readings in the
// overflow row are of many gauges and say nothing of any, so they are lost.
void add_gauges(ProcessReport& report, const RawCounts& counts,
                const std::map<EventId, const EventRule*>& watched) {
  std::map<std::pair<std::string, Labels>, std::vector<const hl_row*>> rows_by_gauge;
  for (const auto& [key, raw] : counts.rows) {
    const auto rule = watched.find(key.first);
    if (rule == watched.end() || !rule->second->is_gauge() || raw.totals.count == 0) continue;
    if (key.second == HL_OVERFLOW_ROW) {
      report.lost.map_full += raw.totals.count;
    } else {
      rows_by_gauge[{rule->second->name, labels_of(*rule->second, raw.totals, counts)}].push_back(
          &raw.totals);
    }
  }
  for (const auto& [identity, rows] : rows_by_gauge) {
    const hl_row* latest =
        std::ranges::max(rows, {}, [](const hl_row* row) { return row->values[HL_GAUGE_TIME]; });
    Gauge& gauge = report.gauges.emplace_back(Gauge{
        identity.first, identity.second, static_cast<std::int64_t>(latest->values[HL_GAUGE_LAST])});
    gauge.is_upper_bound = std::ranges::any_of(watched, [&gauge](const auto& rule) {
      return rule.second->name == gauge.name && !rule.second->upper_bound.empty();
    });
    for (const hl_row* row : rows) {
      gauge.min =
          std::min(gauge.min, static_cast<std::int64_t>(row->values[HL_GAUGE_MIN] ^ HL_MIN_MASK));
      gauge.max =
          std::max(gauge.max, static_cast<std::int64_t>(row->values[HL_GAUGE_MAX] ^ HL_MAX_MASK));
    }
  }
}

// Spans that lack a begin or an end. Those that a pause in the watch cut in two are no loss.
std::uint64_t count_unpaired(const RawCounts& counts, std::map<EventId, std::uint64_t> unended) {
  std::uint64_t ends = counts.losses.ends_without_begin;
  for (const auto& [event, cut] : counts.cut_spans) {
    unended[event] -= std::min(unended[event], cut);
    const auto strays = counts.rows.find({event, HL_STRAY_ENDS_ROW});
    if (strays != counts.rows.end())
      ends -= std::min<std::uint64_t>(ends, strays->second.totals.ended);
  }
  std::uint64_t begins = 0;
  for (const auto& [event, spans] : unended) begins += spans;
  // The end of a begin that was dropped is the same span again.
  return begins + ends - std::min<std::uint64_t>({counts.losses.begins_dropped, begins, ends});
}

// Of the pauses that are ordinary spans, those that began before the watch.
std::uint64_t count_stray_pause_ends(const RawCounts& counts,
                                     const std::map<EventId, const EventRule*>& watched) {
  std::uint64_t ends = 0;
  for (const auto& [id, event] : watched) {
    const auto strays = counts.rows.find({id, HL_STRAY_ENDS_ROW});
    if (is_pause(event->kind()) && strays != counts.rows.end()) ends += strays->second.totals.ended;
  }
  return ends;
}

// What a method's row holds beyond the paths that have been placed.
struct Unplaced {
  std::uint32_t method;
  std::uint64_t calls;
  std::uint64_t self_ns;
};

using UnplacedByRow = std::map<std::pair<EventId, std::uint64_t>, Unplaced>;

void place_paths(CallTree& tree, std::vector<RawPath> paths, UnplacedByRow& rows) {
  using Caller = std::pair<EventId, std::uint64_t>;
  const auto caller_of = [](const RawPath& path) { return Caller{path.event, path.totals.caller}; };
  std::ranges::sort(paths, {}, caller_of);
  std::vector<Caller> placed;
  const auto place = [&](const RawPath& path, std::uint32_t caller) {
    const auto row = rows.find({path.event, path.totals.row});
    if (row == rows.end()) return;
    Unplaced& rest = row->second;
    const CallPath& added = tree.paths.emplace_back(
        CallPath{caller, rest.method, std::min<std::uint64_t>(path.totals.calls, rest.calls),
                 std::min<std::uint64_t>(path.totals.self_ns, rest.self_ns)});
    rest.calls -= added.calls;
    rest.self_ns -= added.self_ns;
    placed.emplace_back(path.event, path.hash);
  };
  for (const RawPath& path : paths) {
    if (path.totals.caller == HL_NO_CALLER) place(path, CallPath::no_caller);
  }
  for (std::uint32_t caller = 0; caller < placed.size(); ++caller) {
    const Caller key = placed[caller];
    for (auto path = std::ranges::lower_bound(paths, key, {}, caller_of);
         path != paths.end() && caller_of(*path) == key; ++path)
      place(*path, caller);
  }
}

void place_the_rest(CallTree& tree, const UnplacedByRow& rows) {
  const auto cut = static_cast<std::uint32_t>(tree.paths.size());
  for (const auto& [key, rest] : rows) {
    if (rest.calls == 0) continue;
    if (tree.paths.size() == cut) {
      tree.paths.push_back({CallPath::no_caller, static_cast<std::uint32_t>(tree.methods.size())});
      tree.methods.emplace_back(CallTree::cut);
    }
    tree.paths.push_back({cut, rest.method, rest.calls, rest.self_ns});
  }
}

}  // namespace

Labels labels_of(const EventRule& event, const hl_row& totals, const RawCounts& counts) {
  Labels labels;
  const __u64* value = std::begin(totals.values);
  for (const LabelRule& label : event.labels) {
    std::string text;
    for (const Piece& piece : label.pieces) {
      text += piece.kind == Piece::Kind::literal ? piece.literal
                                                 : text_of(piece.kind, *value++, counts);
    }
    // Only a span that never ended stays in a row with nothing ended, and it has no end labels.
    labels.emplace_back(label.name,
                        label.at_end && totals.ended == 0 ? "" : polish(std::move(text), label));
  }
  return labels;
}

void tally(ProcessReport& report, const RawCounts& counts,
           const std::map<EventId, const EventRule*>& watched, bool is_last,
           const OpenAtExitByRow& open_at_exit,
           const std::function<Frames(std::uint32_t)>& frames_of) {
  std::map<EventId, std::uint64_t> unended;
  UnplacedByRow unplaced;
  for (const auto& [key, raw] : counts.rows) {
    const auto event = watched.find(key.first);
    if (event == watched.end() || event->second->is_gauge() || key.second == HL_STRAY_ENDS_ROW ||
        count_of(*event->second, raw.totals, is_last) == 0)
      continue;
    if (!is_last && raw.totals.ended == 0 &&
        std::ranges::any_of(event->second->labels, &LabelRule::at_end))
      continue;
    Row& row = report.rows.emplace_back(decode(*event->second, key.second, raw, counts, is_last));
    for (const RawStackCount& stack : raw.stacks) {
      (stack.is_holder ? row.holders : row.stacks)
          .push_back({stack.count, frames_of(stack.stack),
                      row.durations ? std::optional{stack.total_ns} : std::nullopt});
    }
    if (row.durations && is_last) {
      if (const auto open = open_at_exit.find(key); open != open_at_exit.end())
        row.durations->open_at_exit = open->second;
      const std::uint64_t settled = raw.totals.ended + row.durations->open_at_exit.count;
      unended[key.first] += row.count - std::min(settled, row.count);
    }
    if (row.self_ns && counts.paths) {
      unplaced[key] = {static_cast<std::uint32_t>(report.calls.methods.size()), row.count,
                       *row.self_ns};
      report.calls.methods.push_back(method_name(row));
    }
  }
  if (counts.paths) {
    place_paths(report.calls, *counts.paths, unplaced);
    place_the_rest(report.calls, unplaced);
  }
  const bool has_open_pause = counts.losses.pause.start_ns != 0;
  const std::uint64_t cut_pauses = counts.losses.cut_pauses + (is_last && has_open_pause ? 1 : 0);
  report.is_in_pause = has_open_pause && !is_last;
  report.lost = {.ring_full = counts.losses.ring_full,
                 .map_full = counts.losses.map_full,
                 .unreadable_string = counts.losses.unreadable,
                 .unpaired = count_unpaired(counts, std::move(unended)) + cut_pauses,
                 .cut_pauses = cut_pauses + count_stray_pause_ends(counts, watched)};
  add_gauges(report, counts, watched);

  for (const auto& [id, event] : watched) {
    if (event->is_gauge()) continue;
    Row& row = report.rows.emplace_back(Row{event->name});
    if (event->is_span()) row.durations.emplace();
    if (follows_calls(*event)) row.self_ns = 0;
  }
  // Different pieces, or different invalid bytes, can spell the same label.
  consolidate(report.rows);
}

}  // namespace hookline
