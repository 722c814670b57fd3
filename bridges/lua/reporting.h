// All that the command knows of the hooks.
#pragma once

#include <hookline/hook.h>

#include <lua.hpp>

namespace hookline::lua {

#if HOOKLINE_ACTIVE
// Call it once the standard libraries are open. Reporting ends when the state is closed.
void start_reporting(lua_State* state);
#else
inline void start_reporting(lua_State*) {}
#endif

}  // namespace hookline::lua
