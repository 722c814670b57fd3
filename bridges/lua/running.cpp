#include "running.h"

#include <csignal>
#include <cstdio>

namespace hookline::lua {
namespace {

lua_State* interruptible = nullptr;

void on_interrupt(void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  sigaction(SIGINT, &action, nullptr);
}

// A second Ctrl-C ends the process.
void interrupt(int) {
  on_interrupt(SIG_DFL);
  const lua_Hook stop = [](lua_State* state, lua_Debug*) {
    lua_sethook(state, nullptr, 0, 0);
    luaL_error(state, "interrupted!");
  };
  lua_sethook(interruptible, stop, LUA_MASKCALL | LUA_MASKRET | LUA_MASKLINE | LUA_MASKCOUNT, 1);
}

}  // namespace

void complain(const char* message) {
  if (program_name != nullptr) static_cast<void>(std::fprintf(stderr, "%s: ", program_name));
  static_cast<void>(std::fprintf(stderr, "%s\n", message));
}

bool succeeded(lua_State* state, int status) {
  if (status == LUA_OK) return true;
  const char* message = lua_tostring(state, -1);
  complain(message != nullptr ? message : "(error object is not a string)");
  lua_pop(state, 1);
  return false;
}

int add_traceback(lua_State* state) {
  const char* message = lua_tostring(state, 1);
  if (message == nullptr) {
    if (luaL_callmeta(state, 1, "__tostring") != 0 && lua_type(state, -1) == LUA_TSTRING) return 1;
    message = lua_pushfstring(state, "(error object is a %s value)", luaL_typename(state, 1));
  }
  luaL_traceback(state, state, message, 1);
  return 1;
}

int call_interruptibly(lua_State* state, int arguments, int results) {
  const int handler = lua_gettop(state) - arguments;
  lua_pushcfunction(state, add_traceback);
  lua_insert(state, handler);
  interruptible = state;
  on_interrupt(interrupt);
  const int status = lua_pcall(state, arguments, results, handler);
  on_interrupt(SIG_DFL);
  lua_remove(state, handler);
  return status;
}

}  // namespace hookline::lua
