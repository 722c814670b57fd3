// Names a process by its executable and its main class or script. The rest of a command line can
// hold secrets, so nothing else of it is ever reported.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "adapters/adapter.h"

namespace hookline {

// `words` is the whole command line. An executable that is no known launcher stands alone.
std::string command_name(std::string_view executable, std::span<const std::string> words,
                         const std::vector<Adapter>& adapters);

}  // namespace hookline
