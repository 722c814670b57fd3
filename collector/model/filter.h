// --filter: narrows a report to some methods.
#pragma once

#include <string>
#include <vector>

#include "model/snapshot.h"

namespace hookline {

// Keeps the rows of the methods that match a glob, and the overflow row, which may hold some. Keeps
// the call paths that lead through such a method; their callers stay, with nothing of their own.
// No globs keep everything.
void keep_methods(ProcessReport& report, const std::vector<std::string>& globs);

// The same for every process, with a notice for each glob that matches no method that was called.
void keep_methods(Snapshot& snapshot, const std::vector<std::string>& globs);

}  // namespace hookline
