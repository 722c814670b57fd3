// What the commands that trace have in common.
#pragma once

#include <optional>

#include "cli/commands.h"
#include "follow/session.h"

namespace hookline {

// These three throw Error. With no option, the scope is the whole PID namespace.
Scope scope_for(const ScopeOptions& options);
void require_scope(const Scope& scope);
SessionSettings settings_for(const TraceOptions& options, const Scope& scope);

// The fallback needs a descriptor for each site of each process.
void raise_descriptor_limit();

}  // namespace hookline
