// Turns the timed samples of a lane's call paths into times that add up.
#pragma once

#include <vector>

#include "sources/lane/records.h"

namespace hookline {

struct PathTime {
  std::uint64_t total_ns;
  std::uint64_t self_ns;
};

// A path whose every call was timed keeps its time. The estimates of its callees shrink to fit into
// that, and any other path grows to hold its callees.
std::vector<PathTime> time_paths(const std::vector<LaneRecords::Path>& paths);

}  // namespace hookline
