// Turns the schema of a program's own hook into the rule that an adapter would give.
#pragma once

#include <hookline/schema.h>

#include "adapters/adapter.h"

namespace hookline {

EventRule rule_for(const HookSchema& hook);

// The same for a hook in the bridge of that adapter's runtime.
EventRule rule_for(const HookSchema& hook, const Adapter& bridged);

}  // namespace hookline
