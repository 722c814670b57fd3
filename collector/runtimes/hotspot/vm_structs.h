// HotSpot describes its own data for debuggers, in a table that it exports as gHotSpotVMStructs.
// The table survives stripping. It is read from the process, and is untrusted.
#pragma once

#include <cstdint>
#include <string_view>

#include "processes/memory.h"
#include "processes/proc_text.h"

namespace hookline::hotspot {

// The address of a static field of a C++ class, or 0. `library` is libjvm.so, and `code` a mapping
// of it in the process. Throws Error if the file cannot be read.
std::uint64_t find_static_field(const ProcessMemory& memory, const Fd& library, const Mapping& code,
                                std::string_view type, std::string_view field);

}  // namespace hookline::hotspot
