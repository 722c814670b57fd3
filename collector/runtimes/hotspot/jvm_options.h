#pragma once

#include <sstream>
#include <string>
#include <vector>

#include "adapters/switch.h"

namespace hookline {

// The file of a HotSpot switch lists flags, as for -XX:Flags. These are the same, as options.
inline std::vector<std::string> jvm_options_of(const Switch& setting) {
  std::vector<std::string> options;
  std::istringstream flags{setting.file_text};
  for (std::string flag; flags >> flag;) options.push_back("-XX:" + flag);
  return options;
}

}  // namespace hookline
