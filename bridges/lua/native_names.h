// Names of functions that are written in C.
#pragma once

#include <hookline/hook.h>

#include <lua.hpp>

namespace hookline::lua {

// Call it from the debug hook, which has room on the stack. It allocates nothing in `state`.
Symbol native_name(lua_State* state, const void* function) noexcept;

}  // namespace hookline::lua
