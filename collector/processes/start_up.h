#pragma once

#include <string>
#include <string_view>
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
  // Its value, or else nothing.
  [[nodiscard]] std::string_view variable(std::string_view name) const;
  // The first word, which is all of a title if the process has set one.
  [[nodiscard]] std::string_view title() const;
  // A program that sets its title, as php-fpm does, writes over what /proc shows of its
  // environment.
  [[nodiscard]] bool is_environment_overwritten() const;
};

}  // namespace hookline
