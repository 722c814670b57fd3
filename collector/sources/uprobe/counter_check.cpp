#include "sources/uprobe/counter_check.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "model/merge.h"

namespace hookline {
namespace {

constexpr std::uint64_t enough_to_judge = 8;
constexpr std::uint64_t events_for_each_seen = 10;  // or more, and the probes are wrong

std::uint64_t growth_of(const CounterWatch& watch) {
  const auto totals = watch.growth().value_or(CounterWatch::Totals{});
  return std::accumulate(totals.begin(), totals.end(), std::uint64_t{0}, capped_sum);
}

// Under a per-file link the collector hears of a subject's number some time after its first event.
// Until then its counts seem empty, so only growth that is surely older than that can be held
// against them.
std::uint64_t growth_to_hold(const Subject& subject, const CounterCheck& check) {
  return subject.id != 0 ? growth_of(check.watch) : check.earlier_growth.back();
}

bool counts(const OwnCounter& counter, const std::string& event) {
  return std::ranges::count(counter.events, event) != 0;
}

bool has_probes(const Subject& subject, const OwnCounter& counter) {
  return std::ranges::any_of(
      subject.events, [&](const auto& event) { return counts(counter, event.second->key->name); });
}

// Also those that the report has as another loss.
std::uint64_t count_seen(const Subject& subject, const OwnCounter& counter,
                         const RawCounts& counts_so_far) {
  const hl_losses& lost = counts_so_far.losses;
  std::uint64_t seen = lost.map_full + lost.unreadable;
  bool is_of_pauses = false;
  for (const auto& [id, event] : subject.events) {
    if (!counts(counter, event->key->name)) continue;
    is_of_pauses = event->key->pause.has_value();
    for (auto row = counts_so_far.rows.lower_bound({id, 0});
         row != counts_so_far.rows.end() && row->first.first == id; ++row) {
      const hl_row& totals = row->second.totals;
      seen += is_of_pauses || row->first.second == HL_STRAY_ENDS_ROW
                  ? totals.ended
                  : totals.count - std::min(totals.moved, totals.count);
    }
  }
  // A pause is counted when it ends, and the JVM's count may move just before that.
  return is_of_pauses ? seen + lost.cut_pauses + (lost.pause.start_ns != 0 ? 1 : 0) : seen;
}

void add_polled_rows(ProcessReport& report, const CounterWatch& watch) {
  const OwnCounter& counter = watch.counter();
  if (!watch.growth() || counter.collectors.empty()) return;
  report.rows.push_back({.name = counter.events.front(), .source = RowSource::counter});
  for (size_t number = 0; number < counter.collectors.size(); ++number) {
    if (watch.growth()->at(number) == 0) continue;
    report.rows.push_back({.name = counter.events.front(),
                           .labels = {{"collector", counter.collectors[number]}},
                           .count = watch.growth()->at(number),
                           .source = RowSource::counter});
  }
  consolidate(report.rows);
}

}  // namespace

void note_regular_poll(CounterCheck& check) {
  check.earlier_growth = {growth_of(check.watch), check.earlier_growth.front()};
}

bool awaits_verdict(const Subject& subject) {
  return std::ranges::any_of(subject.checks, [&](const CounterCheck& check) {
    return check.verdict == ProbeVerdict::open && growth_to_hold(subject, check) >= enough_to_judge;
  });
}

bool judge_probes(Subject& subject, const RawCounts& counts) {
  bool has_found_any = false;
  for (CounterCheck& check : subject.checks) {
    const OwnCounter& counter = check.watch.counter();
    const std::uint64_t growth = growth_to_hold(subject, check);
    if (check.verdict != ProbeVerdict::open || growth < enough_to_judge) continue;
    const bool is_wrong = has_probes(subject, counter) &&
                          count_seen(subject, counter, counts) <= growth / events_for_each_seen;
    check.verdict = is_wrong ? ProbeVerdict::wrong : ProbeVerdict::stands;
    if (!is_wrong) continue;
    has_found_any = true;
    subject.wrong_events.insert(counter.events.begin(), counter.events.end());
    // These share the collector's probes, except in a runtime whose pauses have their own.
    for (const auto& [id, event] : subject.events) {
      const EventRule& rule = *event->key;
      if (counter.events.front() == name_of(EventKind::gc) &&
          (rule.kind() == EventKind::gc_cause ||
           (rule.kind() == EventKind::gc_pause && !rule.pause)))
        subject.wrong_events.insert(rule.name);
    }
  }
  return has_found_any;
}

void add_counter_figures(Observation& seen, const Subject& subject, const RawCounts& counts) {
  ProcessReport& report = seen.report;
  std::erase_if(report.rows,
                [&](const Row& row) { return subject.wrong_events.contains(row.name); });
  for (const std::string& event : subject.wrong_events) {
    if (subject.runs_copied_code) break;
    seen.notices.push_back(
        {report.pid, Code::wrong_probe,
         fmt::format("{} is not probed any more: the runtime's own counter kept moving while the "
                     "probes saw next to nothing. "
                     "Any figure for it is from that counter; please report this build",
                     event)});
  }
  for (const CounterCheck& check : subject.checks) {
    const OwnCounter& counter = check.watch.counter();
    if (check.verdict == ProbeVerdict::wrong || !has_probes(subject, counter)) {
      add_polled_rows(report, check.watch);
    } else if (check.watch.growth()) {
      const std::uint64_t growth = growth_to_hold(subject, check);
      report.lost.add(
          {.unwatched = growth - std::min(growth, count_seen(subject, counter, counts))});
    }
  }
}

}  // namespace hookline
