// The interactive mode. It has no line editing.
#pragma once

#include <lua.hpp>

namespace hookline::lua {

void run_prompt(lua_State* state);

}  // namespace hookline::lua
