// The calls whose spans are open. They always end in stack order.
#pragma once

#include "internals.h"

namespace hookline::lua {

// Rises with each resume and protected call. What such a call leaves open, by a yield or an error,
// ends when it returns.
inline uint32_t call_level = 0;

// Also for a tail call, which ends the call that it replaces.
void begin_call(lua_State* state, const Activation& activation);
void end_call(const Activation& activation);

void end_calls_above_level();
void end_all_calls();

}  // namespace hookline::lua
