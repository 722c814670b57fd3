// A report's processes of one command and runtime, added up: the workers of a server, or the runs
// that a comparison pairs, since PIDs differ from run to run.
#pragma once

#include <string>
#include <vector>

#include "model/snapshot.h"

namespace hookline {

struct ProcessGroup {
  std::string command;
  std::string runtime;
  std::vector<int> pids{};
  double seconds = 0;       // of all, so a rate or a share is that of the average process
  std::vector<Row> rows{};  // with their histograms, in a report's order
  Losses lost{};
  bool has_vm_pauses = false;
};

// In the order of each group's first process.
std::vector<ProcessGroup> group_processes(const Snapshot& snapshot);

}  // namespace hookline
