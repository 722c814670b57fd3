// What every output of call paths needs to know of them.
#pragma once

#include <cstdint>
#include <string>

#include "model/snapshot.h"

namespace hookline {

// What stands in a path for the methods of the overflow row.
inline constexpr const char* overflow_method = "[overflow]";

// Of a row of the event `method`.
std::string method_name(const Row& row);

// Each name and each path occurs once in the result. The names are sorted, and the paths are in
// depth-first order, with a caller's callees by name.
CallTree merge_equal_paths(const CallTree& tree);

// The calls under CallTree::cut.
std::uint64_t count_cut_calls(const CallTree& tree);

// The frame above a process's paths, in a file that holds several processes.
std::string process_frame(const ProcessReport& process);
bool several_have_paths(const Snapshot& snapshot);

}  // namespace hookline
