// The runtimes that the collector knows.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtimes/runtime.h"

namespace hookline {

std::span<const Runtime> built_in_runtimes();
// Such as "HotSpot, CPython or Ruby".
std::string runtime_titles();
std::vector<OtelName> all_otel_names();

// The user's adapters and the built-in ones. One that names a built-in runtime replaces its
// adapter. Throws Error.
std::vector<Adapter> load_adapters(const std::vector<std::string>& paths);

}  // namespace hookline
