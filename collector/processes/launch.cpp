#include "processes/launch.h"

#include "adapters/command_name.h"

namespace hookline {

Launch launch_of(const StartUp& start_up, const std::string& name,
                 const std::vector<Adapter>& adapters) {
  Launch launch{command_name(start_up.executable.empty() ? name : start_up.executable,
                             start_up.words, adapters),
                !start_up.words.empty()};
  for (const Adapter& adapter : adapters) {
    for (const auto& [switch_name, setting] : adapter.switches) {
      if (start_up.has(setting)) launch.switches_on.insert(&setting);
    }
  }
  return launch;
}

}  // namespace hookline
