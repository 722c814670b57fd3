#pragma once

#include <set>
#include <string>
#include <vector>

#include "adapters/adapter.h"
#include "processes/start_up.h"

namespace hookline {

// All that is kept of a command line and an environment, which can be large and hold secrets.
struct Launch {
  std::string command;
  bool was_readable = false;
  std::set<const Switch*> switches_on{};
};

// `name` stands in for an executable that could not be read.
Launch launch_of(const StartUp& start_up, const std::string& name,
                 const std::vector<Adapter>& adapters);

}  // namespace hookline
