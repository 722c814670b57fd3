// The runtimes and the sources that the collector knows. A new one is added to built_in.cpp.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtimes/runtime.h"

namespace hookline {

std::span<const Runtime> built_in_runtimes();
const Runtime* find_runtime(std::string_view name);  // or null
// The best first. One may use those before it, so they must be destroyed from the last.
// It also tells the context's tracker how each runtime names its services.
std::vector<std::unique_ptr<Source>> make_sources(const SourceContext& context);

// Such as "HotSpot, CPython or Ruby": all, or only those that have a source of their own.
std::string runtime_titles(bool only_with_source = false);
std::vector<OtelName> all_otel_names();

// The user's adapters and the built-in ones. One that names a built-in runtime replaces its
// adapter. Throws Error.
std::vector<Adapter> load_adapters(const std::vector<std::string>& paths);

}  // namespace hookline
