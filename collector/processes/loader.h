// Whether the dynamic loader has mapped all the libraries of a process that is starting.
#pragma once

#include <vector>

#include "processes/proc.h"
#include "processes/proc_text.h"

namespace hookline {

bool may_be_loader(const Mapping& mapping);
bool may_be_libc(const Mapping& mapping);

// `mappings` are those that were last read. The answer is yes only if they have every library.
// Throws Error.
bool has_all_libraries(int thread, MappedFiles& opener, const std::vector<Mapping>& mappings);

}  // namespace hookline
