// Turns the schema of a program's own hook into the rule that an adapter would give.
#pragma once

#include <hookline/schema.h>

#include "plan/adapter.h"

namespace hookline {

EventRule rule_for(const HookSchema& hook);

}  // namespace hookline
