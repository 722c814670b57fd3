// Collections and allocations.
#pragma once

#include <lua.hpp>

namespace hookline::lua {

void remember_allocator(lua_State* state);

// Safe in a signal handler on the script's thread.
void follow_allocation_interest(lua_State* state);

void end_incremental_cycle();

}  // namespace hookline::lua
