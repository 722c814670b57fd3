// What `require` loads.
#pragma once

#include <lua.hpp>
#include <string_view>

namespace hookline::lua {

void report_modules(lua_State* state);

// The function that stands in for Lua's `require`.
int reporting_require(lua_State* state);

// Empty unless the running function is a searcher that `require` has called.
std::string_view module_being_searched(lua_State* state);

}  // namespace hookline::lua
