#pragma once

#include <string>
#include <vector>

#include "adapters/switch.h"

namespace hookline {

// What a process was started with. The words and the environment never leave the collector.
struct StartUp {
  std::string executable;
  std::vector<std::string> words;
  std::vector<std::string> environment;
  int pid = 0;  // 0 for a command that has not started

  [[nodiscard]] bool has(const Switch& setting) const;
};

}  // namespace hookline
