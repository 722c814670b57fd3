// Finds the variable in which the collector keeps its hard limit, which no event tells before the
// end of a stream.
#pragma once

#include <optional>

#include "binary/code/code_file.h"

namespace hookline::dotnet {

// The variable holds bytes, or 0 for no limit.
std::optional<Address> find_heap_limit(CodeFile& code);

}  // namespace hookline::dotnet
