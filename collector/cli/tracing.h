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

// What the options ask for that only probes give, or nothing. A runtime's own counters
// give less than the fast lane, so more options need probes where there are only those.
std::string_view option_beyond_lane(const TraceOptions& options);
std::string_view option_beyond_counters(const TraceOptions& options);

// Notes in the settings why there is no BPF, if there is none. Throws that as an Error if something
// `needs_it`, which the error then names.
void check_for_bpf(SessionSettings& settings, std::string_view needs_it);

// For the commands that stay. No process may take more than its share, and polls are rarer.
void plan_for_long_watch(SessionSettings& settings);

// For the commands that stay, and write no file. Call it before there is a second thread.
void give_up_spare_rights(const SessionSettings& settings);

// The fallback needs a descriptor for each site of each process.
void raise_descriptor_limit();

}  // namespace hookline
