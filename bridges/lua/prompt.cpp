#include "prompt.h"

#include <cstdio>
#include <string_view>
#include <utility>

#include "running.h"

namespace hookline::lua {
namespace {

void show(const char* text) {
  static_cast<void>(std::fputs(text, stdout));
  static_cast<void>(std::fflush(stdout));
}

// Pushes the line, unless the input has ended.
bool ask_for_line(lua_State* state, const char* variable, const char* usual_prompt) {
  const int top = lua_gettop(state);
  const bool is_usual = lua_getglobal(state, variable) == LUA_TNIL;
  show(is_usual ? usual_prompt : luaL_tolstring(state, -1, nullptr));
  lua_settop(state, top);
  int next = std::getchar();
  if (next == EOF) return false;
  luaL_Buffer line;
  luaL_buffinit(state, &line);
  for (; next != EOF && next != '\n'; next = std::getchar())
    luaL_addchar(&line, static_cast<char>(next));
  luaL_pushresult(&line);
  return true;
}

int compile_top(lua_State* state) {
  size_t size = 0;
  const char* text = lua_tolstring(state, -1, &size);
  return luaL_loadbuffer(state, text, size, "=stdin");
}

// The line is alone on the stack. It is an expression, or the start of a statement.
int compile_entry(lua_State* state) {
  if (const char* line = lua_tostring(state, 1); *line == '=') {
    lua_pushfstring(state, "return %s", line + 1);
    lua_replace(state, 1);
  }
  lua_pushfstring(state, "return %s;", lua_tostring(state, 1));
  if (compile_top(state) == LUA_OK) return LUA_OK;
  lua_settop(state, 1);
  while (true) {
    const int status = compile_top(state);
    if (status != LUA_ERRSYNTAX || !std::string_view{lua_tostring(state, -1)}.ends_with("<eof>") ||
        !ask_for_line(state, "_PROMPT2", ">> "))
      return status;
    lua_pushliteral(state, "\n");
    lua_replace(state, 2);
    lua_concat(state, 3);
  }
}

void print_results(lua_State* state) {
  const int results = lua_gettop(state);
  if (results == 0) return;
  luaL_checkstack(state, LUA_MINSTACK, "too many results to print");
  lua_getglobal(state, "print");
  lua_insert(state, 1);
  if (lua_pcall(state, results, 0, 0) != LUA_OK)
    complain(lua_pushfstring(state, "error calling 'print' (%s)", lua_tostring(state, -1)));
}

}  // namespace

void run_prompt(lua_State* state) {
  const char* name = std::exchange(program_name, nullptr);
  for (lua_settop(state, 0); ask_for_line(state, "_PROMPT", "> "); lua_settop(state, 0)) {
    if (!succeeded(state, compile_entry(state))) continue;
    lua_replace(state, 1);
    lua_settop(state, 1);
    if (succeeded(state, call_interruptibly(state, 0, LUA_MULTRET))) print_results(state);
  }
  show("\n");
  program_name = name;
}

}  // namespace hookline::lua
