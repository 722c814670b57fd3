// Adds a file's function probes to its USDT probes: those of the built-in runtime whose code it
// has, and those that adapters name.
#pragma once

#include <string>
#include <vector>

#include "adapters/adapter.h"
#include "binary/probe_file.h"

namespace hookline {

// Throws as read_probe_file does. What the analysis cannot find is in FunctionProbes::why_missing.
// A runtime whose methods are functions of the file gets probes on those that match the filters.
ProbeFile read_all_probes(const Fd& file, const std::string& path,
                          const std::vector<Adapter>& adapters,
                          std::span<const std::string> method_filters = {},
                          bool wants_stacks = false);

}  // namespace hookline
