// What the commands that trace have in common.
#pragma once

#include <optional>

#include "cli/commands.h"
#include "session/session.h"

namespace hookline {

// These three throw Error. With no option, the scope is the whole PID namespace.
Scope scope_for(const ScopeOptions& options);
void require_scope(const Scope& scope);
SessionSettings settings_for(const TraceOptions& options, const Scope& scope);

// Notes in the settings why there is no BPF, if there is none. Throws that as an Error unless the
// command can do without.
void check_for_bpf(SessionSettings& settings, bool can_do_without);

// For the commands that stay, and write no file. Call it before there is a second thread.
void give_up_spare_rights(const SessionSettings& settings);

// The fallback needs a descriptor for each site of each process.
void raise_descriptor_limit();

}  // namespace hookline
