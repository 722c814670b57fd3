// Finds a runtime's global variables in a process, by their symbols.
#pragma once

#include <cstdint>
#include <string>

#include "base/file.h"
#include "processes/proc_text.h"

namespace hookline {

// Its address in the process that has this mapping of the file's code, or 0 if the file has no such
// symbol. Throws Error.
std::uint64_t find_variable(const Fd& file, const Mapping& code, const std::string& symbol);

}  // namespace hookline
