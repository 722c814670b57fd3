// Turns the schema of a program's own hook into the rule that an adapter would give.
#pragma once

#include <hookline/schema.h>

#include "adapters/adapter.h"

namespace hookline {

// What HOOKLINE_SWITCH_STACK fires.
inline constexpr std::string_view stack_switch_probe = "vm:switch_stack";

EventRule rule_for(const HookSchema& hook);

// One for each Level, in the order of the fields. A gauge has the labels that come with its field,
// at the begin or at the end.
std::vector<EventRule> gauge_rules_for(const HookSchema& hook);

// vm::method, as <hookline/vm.h> declares it.
HookSchema standard_method_hook();
bool is_method_hook(const HookSchema& hook);

// The rule for a hook in the bridge of that adapter's runtime.
EventRule rule_for(const HookSchema& hook, const Adapter& bridged);

}  // namespace hookline
