// The source of how often a process's cgroups reached their CPU limit during the whole watch. A
// limit also stalls a program between its pauses, where no verdict shows it. This source adds to
// other sources' entries, and opens none.
#pragma once

#include <memory>

#include "sources/source.h"

namespace hookline {

std::unique_ptr<Source> make_cpu_limit_source(const SourceContext& context);

}  // namespace hookline
