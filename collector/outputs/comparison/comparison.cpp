#include "outputs/comparison/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <stdexcept>
#include <tuple>

#include "base/time.h"
#include "model/stopped_time.h"
#include "outputs/text/cells.h"

namespace hookline {
namespace {

constexpr double tolerated_change_of_duration = 0.1;
constexpr size_t max_warnings_of_a_kind = 10;

using CommandPart = std::string_view (*)(std::string_view);

std::string_view whole_command(std::string_view command) { return command; }
std::string_view script_part(std::string_view command) {
  return command.substr(command.find(' ') + 1);
}
std::string_view executable_part(std::string_view command) {
  return command.substr(0, command.find(' '));
}
std::string_view no_part(std::string_view) { return {}; }

// Pairs the single ones that share a runtime and this part, unless there is a choice. With
// `by_service`, they must also have the same service, or both have none.
void pair_by(CommandPart part, bool by_service, std::vector<ComparedProcess>& processes) {
  struct Candidates {
    std::vector<ComparedProcess*> before, after;
  };
  std::map<std::tuple<std::string, std::string, std::optional<std::string>>, Candidates> alike;
  for (ComparedProcess& process : processes) {
    if (process.before && process.after) continue;
    const ProcessGroup& group = process.latest();
    // Having no service is too little in common for two different commands.
    if (by_service && !group.service && part != whole_command) continue;
    Candidates& found = alike[{group.runtime, std::string{part(group.command)},
                               by_service ? group.service : std::nullopt}];
    (process.before ? found.before : found.after).push_back(&process);
  }
  for (auto& [key, found] : alike) {
    if (found.before.size() == 1 && found.after.size() == 1)
      found.before[0]->after.swap(found.after[0]->after);
  }
  std::erase_if(processes, [](const auto& process) { return !process.before && !process.after; });
}

// A report of an earlier hookline names no service, and so has those of one command added up. The
// other report must then be added up in the same way.
std::set<std::string> runtimes_without_services(const Snapshot& snapshot) {
  std::set<std::string> runtimes;
  for (const ProcessReport& process : snapshot.processes) runtimes.insert(process.runtime);
  for (const ProcessReport& process : snapshot.processes) {
    if (process.service) runtimes.erase(process.runtime);
  }
  return runtimes;
}

std::vector<ComparedProcess> pair_processes(const Snapshot& before, const Snapshot& after) {
  std::vector<ComparedProcess> processes;
  for (ProcessGroup& group : group_processes(before, runtimes_without_services(after)))
    processes.push_back({.before = std::move(group)});
  for (ProcessGroup& group : group_processes(after, runtimes_without_services(before)))
    processes.push_back({.after = std::move(group)});
  for (const bool by_service : {true, false}) {
    for (const CommandPart part : {whole_command, script_part, executable_part, no_part})
      pair_by(part, by_service, processes);
  }
  std::stable_partition(processes.begin(), processes.end(), [](const ComparedProcess& process) {
    return process.before && process.after;
  });
  return processes;
}

std::pair<double, double> size_of_change(const ComparedRow& row) {
  const auto weigh = [](const std::optional<RowFigures>& side) {
    return side ? std::pair{side->self_seconds.value_or(side->seconds.value_or(0)),
                            static_cast<double>(side->count)}
                : std::pair{0.0, 0.0};
  };
  const auto before = weigh(row.before);
  const auto after = weigh(row.after);
  // A time that only one side measured has not changed.
  const bool is_time_comparable = !row.before || !row.after ||
                                  row.before->seconds.has_value() == row.after->seconds.has_value();
  return {is_time_comparable ? std::abs(after.first - before.first) : 0,
          std::abs(after.second - before.second)};
}

std::vector<ComparedEvent> compare_events(const ComparedProcess& process) {
  std::vector<ComparedEvent> events;
  std::map<std::string_view, size_t> event_places;
  std::map<std::pair<size_t, Labels>, size_t> row_places;
  const auto add_side = [&](const ProcessGroup& group,
                            std::optional<RowFigures> ComparedRow::*side) {
    for (const std::span<const Row> rows : rows_by_event(group.rows)) {
      const auto [place, is_new] = event_places.try_emplace(rows[0].name, events.size());
      if (is_new) events.push_back({rows[0].name});
      ComparedEvent& event = events[place->second];
      event.total.*side = figures_of_sum(rows, group.seconds);
      for (const Row& row : rows) {
        if (row.labels.empty()) continue;
        const auto [at, is_new_row] =
            row_places.try_emplace({place->second, row.labels}, event.rows.size());
        if (is_new_row) event.rows.push_back({row.labels});
        event.rows[at->second].*side = figures_of(row, group.seconds);
      }
    }
  };
  if (process.before) add_side(*process.before, &ComparedRow::before);
  if (process.after) add_side(*process.after, &ComparedRow::after);
  for (ComparedEvent& event : events)
    std::ranges::stable_sort(event.rows, std::greater{}, size_of_change);
  return events;
}

std::vector<ComparedGauge> compare_gauges(const ComparedProcess& process) {
  std::vector<Gauge> all;
  for (const auto* side : {&process.before, &process.after}) {
    if (*side) all.insert(all.end(), (*side)->gauges.begin(), (*side)->gauges.end());
  }
  consolidate(all);
  std::map<GaugeKey, size_t> places;
  for (const Gauge& gauge : all) places.emplace(key_of(gauge), places.size());

  std::vector<ComparedGauge> gauges(all.size());
  const auto add_side = [&](const ProcessGroup& group, std::optional<Gauge> ComparedGauge::*side) {
    for (const Gauge& gauge : group.gauges) {
      ComparedGauge& compared = gauges[places.at(key_of(gauge))];
      compared.*side = gauge;
      compared.is_partial = compared.is_partial || group.is_partial(gauge);
    }
  };
  if (process.before) add_side(*process.before, &ComparedGauge::before);
  if (process.after) add_side(*process.after, &ComparedGauge::after);
  return gauges;
}

std::optional<RowFigures> stopped_figures(const std::optional<ProcessGroup>& group) {
  if (!group) return std::nullopt;
  if (const std::optional<std::uint64_t> polled_ns = group->polled_stopped_ns) {
    // A pause that the watch cut gets the warning `lost`, as it does with probes.
    if (group->seconds <= 0 || (!group->is_stopped_time_whole && group->lost.cut_pauses == 0))
      return std::nullopt;
    return RowFigures{.share = polled_share(*polled_ns, group->seconds),
                      .seconds = in_seconds(*polled_ns),
                      .has_count = false};
  }
  const std::optional<Row> pauses = sum_of_pauses(group->rows);
  return pauses ? std::optional{figures_of(*pauses, group->seconds)} : std::nullopt;
}

class ComparisonWarnings {
 public:
  void add(Code code, std::string text) {
    if (++counts_[code] <= max_warnings_of_a_kind) list_.push_back({0, code, std::move(text)});
  }

  void add_for_pair(const ProcessGroup& before, const ProcessGroup& after) {
    if (before.name() != after.name()) {
      add(Code::commands_differ,
          fmt::format("'{}' before is taken to be '{}' after, its nearest match", before.name(),
                      after.name()));
    }
    if (before.pids.size() != after.pids.size()) {
      add(Code::processes_differ,
          fmt::format("the number of '{}' processes went from {} to {}, and counts and totals are "
                      "of them all",
                      after.name(), before.pids.size(), after.pids.size()));
    } else if (std::abs(relative_change(before.seconds, after.seconds)) >
               tolerated_change_of_duration) {
      add(Code::durations_differ,
          fmt::format("'{}' was watched for {} before and {} after; unless it did the same work, "
                      "go by rates and shares, not by counts and totals",
                      after.name(), format_seconds(before.seconds), format_seconds(after.seconds)));
    }
  }

  void add_for_event(const ComparedEvent& event, const std::string& command) {
    const auto& [labels, before, after] = event.total;
    if (!before || !after) {
      add(Code::events_differ, fmt::format("{} of '{}' was watched only {}", event.name, command,
                                           before ? "before" : "after"));
      return;
    }
    if (!before->observed_fraction && !after->observed_fraction) return;
    add(Code::partly_observed,
        fmt::format("{} of '{}' was observed for {} of the time before and {} after, which "
                    "are not shares of its events; its figures are only what was seen",
                    event.name, command, format_share(before->observed_fraction.value_or(1)),
                    format_share(after->observed_fraction.value_or(1))));
  }

  // A process's own ring_full is in the counts.
  void add_for_losses(const Snapshot& snapshot, const char* side) {
    Losses lost = snapshot.lost();
    lost.ring_full = snapshot.lost_by_nobody.ring_full;
    std::vector<std::string> parts;
    for (const LossReason& reason : loss_reasons) {
      if (const std::uint64_t count = reason.count_in(lost).value_or(0); count != 0)
        parts.push_back(with_commas(count) + ' ' + reason.name);
    }
    if (parts.empty()) return;
    add(Code::lost, fmt::format("events were lost {} ({}), so its figures may be low", side,
                                fmt::join(parts, ", ")));
  }

  std::vector<Notice> finish() {
    for (const auto& [code, count] : counts_) {
      if (count > max_warnings_of_a_kind)
        list_.push_back({0, code, with_commas(count - max_warnings_of_a_kind) + " more like it"});
    }
    return std::move(list_);
  }

 private:
  std::vector<Notice> list_;
  std::map<Code, size_t> counts_;
};

ComparedReport outline_of(const Snapshot& snapshot, std::string name) {
  return {std::move(name),
          snapshot.seconds,
          snapshot.started_unix_ms,
          snapshot.lost(),
          snapshot.notices,
          snapshot.lost_by_nobody,
          find_blind_spots(snapshot),
          snapshot.method_filters,
          Wholeness{snapshot}};
}

}  // namespace

const Gauge& ComparedGauge::latest() const {
  if (after) return *after;
  if (before) return *before;
  throw std::logic_error{"a compared gauge has neither side"};
}

bool ComparedProcess::has_more_than_gc_pauses() const {
  const auto is_polled = [](const auto& side) { return side && !side->has_count; };
  return is_polled(stopped.before) || is_polled(stopped.after) ||
         (std::ranges::count(events, "vm_pause", &ComparedEvent::name) != 0 &&
          (stopped.before || stopped.after));
}

const ProcessGroup& ComparedProcess::latest() const {
  if (after) return *after;
  if (before) return *before;
  throw std::logic_error{"a compared process has neither side"};
}

Comparison compare_reports(const Snapshot& before, const Snapshot& after, std::string before_name,
                           std::string after_name) {
  Comparison comparison{outline_of(before, std::move(before_name)),
                        outline_of(after, std::move(after_name)), pair_processes(before, after)};
  ComparisonWarnings warnings;
  bool has_pair = false;
  for (ComparedProcess& process : comparison.processes) {
    process.events = compare_events(process);
    process.gauges = compare_gauges(process);
    process.stopped = {{}, stopped_figures(process.before), stopped_figures(process.after)};
    if (!process.before || !process.after) continue;
    has_pair = true;
    warnings.add_for_pair(*process.before, *process.after);
    for (const ComparedEvent& event : process.events)
      warnings.add_for_event(event, process.latest().name());
  }
  if (!has_pair)
    warnings.add(Code::nothing_in_common, "no process of one report matches one of the other");
  warnings.add_for_losses(before, "in the run before");
  warnings.add_for_losses(after, "in the run after");
  comparison.warnings = warnings.finish();
  return comparison;
}

}  // namespace hookline
