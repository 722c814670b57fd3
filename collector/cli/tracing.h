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

// Whether an option asks for something that only probes give.
bool insists_on_bpf(const TraceOptions& options);
// Whether a runtime's own counters can give anything of what the options ask for.
bool can_do_with_counters(const TraceOptions& options);

// Notes in the settings why there is no BPF, if there is none. Throws that as an Error unless the
// command can do without.
void check_for_bpf(SessionSettings& settings, bool can_do_without);

// For the commands that stay. No process may take more than its share, and polls are rarer.
void plan_for_long_watch(SessionSettings& settings);

// For the commands that stay, and write no file. Call it before there is a second thread.
void give_up_spare_rights(const SessionSettings& settings);

// The fallback needs a descriptor for each site of each process.
void raise_descriptor_limit();

}  // namespace hookline
