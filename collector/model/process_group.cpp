#include "model/process_group.h"

#include <algorithm>
#include <map>
#include <string_view>

#include "model/merge.h"

namespace hookline {

std::vector<ProcessGroup> group_processes(const Snapshot& snapshot) {
  std::vector<ProcessGroup> groups;
  std::map<std::pair<std::string_view, std::string_view>, size_t> places;
  for (const ProcessReport& process : snapshot.processes) {
    const auto [place, is_new] =
        places.try_emplace({process.command, process.runtime}, groups.size());
    if (is_new) groups.push_back({process.command, process.runtime});
    ProcessGroup& group = groups[place->second];
    group.pids.push_back(process.pid);
    group.seconds += process.seconds;
    group.lost.add(process.lost);
    group.has_vm_pauses = group.has_vm_pauses || process.has_vm_pauses;
    // A tool that rewrote one of the files may have changed the order of labels.
    for (const Row& row : process.rows) std::ranges::sort(group.rows.emplace_back(row).labels);
  }
  for (ProcessGroup& group : groups) consolidate(group.rows);
  return groups;
}

}  // namespace hookline
