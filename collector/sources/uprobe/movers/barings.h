// How often a process has been bared (guard.h). Its breakpoints were every collector's, so the
// count is kept where all of them can read it: in the process, in a byte of padding in its loader's
// header.
#pragma once

#include <optional>
#include <vector>

#include "processes/proc.h"

namespace hookline {

// The count wraps around. There is none in a process without a loader.
std::optional<char> read_barings(int thread, const std::vector<Mapping>& mappings);
void count_baring(int thread, const std::vector<Mapping>& mappings);

}  // namespace hookline
