// The source of what the kernel knows about a process's memory: how much is resident, what its
// cgroups allow, and whether it was killed for lack of it. It adds to other sources' entries, and
// opens none.
#pragma once

#include <memory>

#include "sources/source.h"

namespace hookline {

std::unique_ptr<Source> make_memory_source(const SourceContext& context);

}  // namespace hookline
