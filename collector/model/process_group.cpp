#include "model/process_group.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <tuple>

#include "model/figures.h"
#include "model/merge.h"
#include "model/stopped_time.h"

namespace hookline {
namespace {

void join_gauges(ProcessGroup& group) {
  std::map<GaugeKey, size_t> holders;
  for (const Gauge& gauge : group.gauges) ++holders[key_of(gauge)];
  for (const auto& [key, processes] : holders) {
    if (processes < group.pids.size()) group.partial_gauges.push_back(key);
  }
  consolidate(group.gauges);
}

// One process may time an event that another only counts, as it may class_load. The times of some
// would pass for those of all, so the sum is then a plain count.
void drop_partial_times(std::vector<Row>& rows, const std::set<std::string_view>& only_counted) {
  for (Row& row : rows) {
    if (!only_counted.contains(row.name)) continue;
    row.durations.reset();
    row.self_ns.reset();
  }
}

void note_plain_counts(std::set<std::string_view>& only_counted, std::span<const Row> rows) {
  const auto is_span = [](const Row& row) { return row.durations.has_value(); };
  for (const std::span<const Row> event : rows_by_event(rows)) {
    if (std::ranges::any_of(event, &Row::count) && std::ranges::none_of(event, is_span))
      only_counted.insert(event.front().name);
  }
}

void add_pauses_to_polled_time(ProcessGroup& group) {
  const std::optional<Row> pauses = sum_of_pauses(group.rows);
  if (group.polled_stopped_ns && pauses && pauses->durations)
    group.polled_stopped_ns = capped_sum(*group.polled_stopped_ns, pauses->durations->total_ns);
}

}  // namespace

bool ProcessGroup::is_partial(const Gauge& gauge) const {
  return std::ranges::binary_search(partial_gauges, key_of(gauge));
}

std::string command_with_service(const std::string& command,
                                 const std::optional<std::string>& service) {
  return service ? command + " [" + *service + ']' : command;
}

std::vector<ProcessGroup> group_processes(const Snapshot& snapshot,
                                          const std::set<std::string>& without_services) {
  std::vector<ProcessGroup> groups;
  std::map<std::tuple<std::string_view, std::string_view, std::optional<std::string>>, size_t>
      places;
  std::map<size_t, std::set<std::string_view>> only_counted;  // events, by their group's place
  for (const ProcessReport& process : snapshot.processes) {
    const auto service =
        without_services.contains(process.runtime) ? std::nullopt : process.service;
    const auto [place, is_new] =
        places.try_emplace({process.command, process.runtime, service}, groups.size());
    if (is_new) groups.push_back({process.command, process.runtime, service});
    ProcessGroup& group = groups[place->second];
    group.pids.push_back(process.pid);
    group.seconds += process.seconds;
    group.since_seconds =
        is_new ? process.since_seconds : std::min(group.since_seconds, process.since_seconds);
    group.until_seconds = std::max(group.until_seconds, process.since_seconds + process.seconds);
    group.lost.add(process.lost);
    group.has_vm_pauses = group.has_vm_pauses || process.has_vm_pauses;
    // A tool that rewrote one of the files may have changed the order of labels.
    for (const Row& row : process.rows) std::ranges::sort(group.rows.emplace_back(row).labels);
    note_plain_counts(only_counted[place->second], process.rows);
    group.gauges.insert(group.gauges.end(), process.gauges.begin(), process.gauges.end());
    if (const auto polled_ns = polled_stopped_ns(process))
      group.polled_stopped_ns = capped_sum(group.polled_stopped_ns.value_or(0), *polled_ns);
    if (!is_stopped_time_whole(process)) group.is_stopped_time_whole = false;
  }
  for (const auto& [place, events] : only_counted) drop_partial_times(groups[place].rows, events);
  for (ProcessGroup& group : groups) {
    consolidate(group.rows);
    join_gauges(group);
    add_pauses_to_polled_time(group);
  }
  return groups;
}

}  // namespace hookline
