// The labels that say which process a series is of.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "model/observation.h"

namespace hookline {

// The pod that the collector is a sidecar in. Any part may be empty.
struct Pod {
  std::string name;
  std::string name_space;
  std::string uid;
};

struct Identity {
  std::set<std::string> dropped;  // labels
  Pod pod;

  [[nodiscard]] Labels labels_of(const Observation& seen) const;
};

// All that --group-by does not keep. Throws UsageError.
std::set<std::string> labels_dropped_by(const std::vector<std::string>& group_by);

}  // namespace hookline
