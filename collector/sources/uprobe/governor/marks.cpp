#include "sources/uprobe/governor/marks.h"

#include <fmt/format.h>

#include <algorithm>

namespace hookline {
namespace {

std::string flag_for(Budget budget) { return fmt::format("--max-overhead {:g}%", 100 * budget); }

}  // namespace

void Gap::add(Clock::time_point from, Clock::time_point until) {
  from = std::max(from, counted_until_);
  if (until <= from) return;
  length_ += until - from;
  counted_until_ = until;
}

void mark_partly_observed(Observation& seen, const GapsByEvent& gaps, Budget budget) {
  ProcessReport& report = seen.report;
  std::set<std::string_view> marked;
  for (Row& row : report.rows) {
    const auto gap = gaps.find(row.name);
    if (gap == gaps.end() || gap->second.length() == Nanoseconds::zero()) continue;
    const double unwatched = seconds_of(gap->second.length());
    row.observed_fraction = 1 - unwatched / std::max(unwatched, report.seconds);
    marked.insert(gap->first);
  }
  for (const std::string_view event : marked) {
    seen.notices.push_back(
        {report.pid, Code::partly_observed,
         fmt::format("{} was watched for only part of the time, to keep within {}. That is no "
                     "share of its events, since the program runs slower while it is watched: its "
                     "figures hold only what was seen, and a rare long one is likely to be missed; "
                     "--max-overhead off counts all",
                     event, flag_for(budget))});
  }
  if (const auto gap = gaps.find(std::string{pause_evidence_event});
      gap != gaps.end() && gap->second.length() != Nanoseconds::zero()) {
    seen.notices.push_back(
        {report.pid, Code::partly_observed,
         fmt::format("{} was taken for only part of the time, to keep within {}. Every pause is "
                     "counted, but a slow one may lack its verdict; --max-overhead off judges all",
                     pause_evidence_event, flag_for(budget))});
  }
  for (const auto& [name, gap] : gaps) {
    if (gap.length() == Nanoseconds::zero() ||
        std::ranges::count(report.gauges, name, &Gauge::name) == 0)
      continue;
    seen.notices.push_back(
        {report.pid, Code::gauge_sampled,
         fmt::format(
             "{} was read for only part of the time, to keep within {}, so its highest, lowest "
             "and last readings may be missing; --max-overhead off takes all",
             name, flag_for(budget))});
  }
}

void tell_of_switch_costs(Observation& seen, const Adapter& adapter,
                          std::set<const Switch*> switches_on) {
  for (const EventRule& event : adapter.events) {
    const auto has_fired = [&](const Row& row) { return row.name == event.name && row.count != 0; };
    if (!event.switch_name.empty() && std::ranges::any_of(seen.report.rows, has_fired))
      switches_on.insert(&adapter.switches.at(event.switch_name));
  }
  for (const auto& [name, setting] : adapter.switches) {
    if (setting.cost.empty() || !switches_on.contains(&setting)) continue;
    // A program can do for itself what a switch's file does.
    const std::string& value = setting.file_name.empty() ? setting.value : setting.same_as;
    const std::string what = value.empty() ? fmt::format("the switch {}", name)
                                           : fmt::format("{}={}", setting.variable, value);
    seen.notices.push_back(
        {seen.report.pid, Code::switch_cost,
         fmt::format("{} is on: {}; that is paid even when nobody is attached, and "
                     "--max-overhead cannot limit it",
                     what, setting.cost)});
  }
}

Notice exempt_events_over_budget(int pid, Budget budget) {
  return {pid, Code::over_budget,
          fmt::format(
              "its GC, pause and class-load probes alone took more than {} allows, and those are "
              "never sampled; --events can leave them out",
              flag_for(budget))};
}

}  // namespace hookline
