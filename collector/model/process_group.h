// A report's processes of one command, runtime and service, added up: the workers of a server, or
// the runs that a comparison pairs, since PIDs differ from run to run.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/gauges.h"
#include "model/snapshot.h"

namespace hookline {

// A command and any service, such as "java Bootstrap [shop]". It is untrusted.
std::string command_with_service(const std::string& command,
                                 const std::optional<std::string>& service);

struct ProcessGroup {
  std::string command;
  std::string runtime;
  std::optional<std::string> service{};
  std::vector<int> pids{};
  double seconds = 0;        // of all, so a rate or a share is that of the average process
  double since_seconds = 0;  // from the report's start to that of the first one's watch
  double until_seconds = 0;  // and to the end of the last one's
  // In a report's order. An event has no durations if any of the processes only counted it.
  std::vector<Row> rows{};
  Losses lost{};
  bool has_vm_pauses = false;
  std::vector<Gauge> gauges{};  // not sums: each figure is the most extreme of any one process
  std::vector<GaugeKey> partial_gauges{};  // those that some of the processes lack, sorted

  // If any process's stopped time was polled: the stopped time of all, the others' pauses included.
  std::optional<std::uint64_t> polled_stopped_ns{};
  bool is_stopped_time_whole = true;  // in every process

  [[nodiscard]] bool is_partial(const Gauge& gauge) const;
  [[nodiscard]] std::string name() const { return command_with_service(command, service); }
};

// In the order of each group's first process. In the runtimes of `without_services`, all services
// of one command are added up.
std::vector<ProcessGroup> group_processes(const Snapshot& snapshot,
                                          const std::set<std::string>& without_services = {});

}  // namespace hookline
