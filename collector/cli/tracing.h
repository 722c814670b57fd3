// What `run` and `attach` have in common.
#pragma once

#include <optional>

#include "cli/commands.h"
#include "follow/session.h"
#include "report/output_file.h"

namespace hookline {

// Reads the adapters. Throws Error.
SessionSettings settings_for(const TraceOptions& options, bool follow_children);

std::optional<OutputFile> open_json(const TraceOptions& options);

// The fallback needs a descriptor for each site of each process.
void raise_descriptor_limit();

}  // namespace hookline
