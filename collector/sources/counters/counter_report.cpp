#include "sources/counters/counter_report.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/gauges.h"
#include "model/merge.h"

namespace hookline {
namespace {

bool is_wanted(const Selection& selection, std::string_view event) {
  return selection.wants({.runtime = "", .name = std::string{event}});
}

// A pause that is under way is in none of the counters until it ends.
void note_open_pause(EntryReading& reading, const PolledFigures& figures) {
  constexpr Nanoseconds longest_unremarked = std::chrono::seconds{1};
  ProcessReport& report = reading.seen.report;
  if (figures.was_busy_and_silent) {
    reading.seen.notices.push_back(
        {report.pid, Code::maybe_paused,
         "its stopped time may be too low: it was busy and ended no pause in the whole watch, as "
         "it would if it hung in one that began earlier; watch for longer"});
  }
  if (!figures.open_pause ||
      (reading.has_exited && figures.latest.may_be_exiting && !figures.latest.is_collecting))
    return;
  // The counters of a process that has been killed can be polled a little longer than it lived.
  const Clock::time_point until =
      std::min(figures.open_pause->until, reading.entry.until.value_or(Clock::time_point::max()));
  const Nanoseconds length = std::max(until - figures.open_pause->from, Nanoseconds{});
  const auto length_ns = static_cast<std::uint64_t>(length.count());
  if (reading.is_last()) {
    report.lost.add({.unpaired = 1, .cut_pauses = 1, .cut_stopped = {length_ns, length_ns}});
  } else {
    report.is_in_pause = true;
    report.open_pause_ns = length_ns;
  }
  if (length > longest_unremarked) {
    reading.seen.notices.push_back({report.pid, Code::still_paused,
                                    "it has stood still for over a second, in a pause that has not "
                                    "ended; a thread may be unable to reach a safepoint"});
  }
}

// Whether a limit of the counters bears on this report.
bool matters(const Notice& limit, const EntryReading& reading, const Selection& selection) {
  const std::string_view subject = subject_of(limit.text);
  if (is_standard_event(subject))
    return is_wanted(selection, subject) && !reading.has(kind_of(subject));
  const Gauge* const whole = find_whole(reading.seen.report.gauges, subject);
  return limit.code != Code::high_gauge || (whole != nullptr && whole->is_upper_bound);
}

// For the events that the user has named, and that neither the counters nor the probes give.
void tell_of_named_events(Observation& seen, const Adapter& adapter, const Selection& selection,
                          const std::string& advice) {
  std::set<std::string> names;
  for (const EventRule& event : adapter.events) names.insert(event.name);
  for (const std::string& name : names) {
    const auto is_about_it = [&name](const Notice& notice) {
      return subject_of(notice.text) == name;
    };
    const auto row = std::ranges::find(seen.report.rows, name, &Row::name);
    if (!selection.names(name) || std::ranges::any_of(seen.notices, is_about_it)) continue;
    const Code code = unavailable_code(kind_of(name));
    if (row == seen.report.rows.end()) {
      seen.notices.push_back(
          {seen.report.pid, code,
           fmt::format("{} is not counted: its own counters do not have it{}", name,
                       needs_usdt(adapter, name) && !adapter.without_probes.empty()
                           ? "; " + adapter.without_probes
                           : advice)});
    } else if (row->is_polled() && selection.classes && is_class_event(row->kind())) {
      seen.notices.push_back(
          {seen.report.pid, code,
           fmt::format("{} is counted without names: its own counters have none{}", name, advice)});
    }
  }
}

}  // namespace

void add_polled_figures(EntryReading& reading, const PolledFigures& figures,
                        const Selection& selection) {
  if (!figures.has_reading || !figures.damage.empty()) return;
  ProcessReport& report = reading.seen.report;
  if (!figures.facts.version.empty()) report.runtime_version = figures.facts.version;
  std::vector<Gauge> gauges = figures.tally.gauges();
  std::erase_if(gauges, [&report](const Gauge& gauge) {
    return std::ranges::count(report.gauges, gauge.name, &Gauge::name) != 0;
  });
  for (Gauge& gauge : gauges) {
    gauge.is_upper_bound = std::ranges::any_of(figures.facts.limits, [&gauge](const Notice& limit) {
      return limit.code == Code::high_gauge && subject_of(limit.text) == gauge.name;
    });
  }
  if (find_whole(gauges, heap_after_gc_bytes) != nullptr)
    report.memory.heap_after_gc = figures.heap_after_gc;
  report.gauges.insert(report.gauges.begin(), gauges.begin(), gauges.end());

  // An event must not change its source between two readings of a running process.
  if (figures.awaits_probes && !reading.is_last()) return;
  if (!reading.has(EventKind::gc_pause) && !reading.has(EventKind::vm_pause) &&
      (is_wanted(selection, name_of(EventKind::gc_pause)) ||
       is_wanted(selection, name_of(EventKind::vm_pause)))) {
    // A pause that began before the watch brings all of its time.
    if (const auto stopped = figures.tally.stopped_ns())
      report.polled_stopped_ns =
          std::min(*stopped, static_cast<std::uint64_t>(report.seconds * 1e9));
    note_open_pause(reading, figures);
  }
  std::vector<Row> rows = figures.tally.rows();
  std::erase_if(rows, [&](const Row& row) {
    return reading.has(row.kind()) || !is_wanted(selection, row.name);
  });
  if (rows.empty()) return;
  std::ranges::move(rows, std::back_inserter(report.rows));
  consolidate(report.rows);
}

void explain_polled_figures(EntryReading& reading, const PolledFigures& figures,
                            const SessionSettings& settings) {
  Observation& seen = reading.seen;
  const auto tell = [&seen](NoticeCode code, std::string text) {
    seen.notices.push_back({seen.report.pid, std::move(code), std::move(text)});
  };
  if (!figures.damage.empty())
    return tell(Code::bad_counters,
                "its own counters are left out, because they are damaged: " + figures.damage);
  if (!figures.has_reading || (figures.awaits_probes && !reading.is_last())) return;

  const bool has_polled_events =
      seen.report.polled_stopped_ns || std::ranges::any_of(seen.report.rows, &Row::is_polled);
  for (const Notice& limit : figures.facts.limits) {
    if (matters(limit, reading, settings.selection)) tell(limit.code, limit.text);
  }
  if (has_polled_events && !figures.why_end_was_lost.empty())
    tell(Code::counters_ended,
         fmt::format("its last events may be missing, because {}", figures.why_end_was_lost));

  const Adapter* adapter = find_adapter(settings.adapters, reading.entry.runtime);
  if (adapter == nullptr) return;
  const std::string advice = settings.why_no_bpf ? "; use sudo"
                                                 : "; hookline list --pid says why it has none, "
                                                   "and a stripped file needs its debug symbols";
  if (has_polled_events && reading.probed.empty()) {
    tell(Code::counters_only,
         fmt::format("{}, so its figures come from its own counters. Those are totals: they have "
                     "no single events, and do not split "
                     "stopped time into gc_pause and vm_pause{}",
                     settings.why_no_bpf ? "it is read without BPF"
                                         : "it has no probes that could be attached",
                     advice));
  }
  if (reading.probed.empty()) tell_of_named_events(seen, *adapter, settings.selection, advice);
}

}  // namespace hookline
