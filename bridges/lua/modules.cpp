#include "modules.h"

#include <hookline/vm.h>

#include "internals.h"

namespace hookline::lua {
namespace {

lua_CFunction stock_require = nullptr;

}  // namespace

void report_modules(lua_State* state) {
  lua_getglobal(state, "require");
  stock_require = lua_tocfunction(state, -1);
  lua_getupvalue(state, -1, 1);
  lua_pushcclosure(state, reporting_require, 1);
  lua_setglobal(state, "require");
  lua_pop(state, 1);
}

// Lua's runs in this frame and with this upvalue, so a traceback is the same. It has a second
// result only if it has run a loader.
int reporting_require(lua_State* state) {
  const int results = stock_require(state);
  if (results == 2) HOOKLINE_FIRE(vm::class_load, lua_tostring(state, 1));
  return results;
}

std::string_view module_being_searched(lua_State* state) {
  const Activation* caller = inside(state).activation->caller;
  if (caller == nullptr || caller->code() != reinterpret_cast<const void*>(reporting_require))
    return {};
  return caller->function[1].text();
}

}  // namespace hookline::lua
