// Runs a chunk as the `lua` command does: with a traceback for an error, and stopped by Ctrl-C.
#pragma once

#include <lua.hpp>

namespace hookline::lua {

// It goes before each message; the prompt has none.
inline const char* program_name = "hookline-lua";

// The C function that reads the command line, and loads what that names.
inline lua_CFunction command_function = nullptr;

void complain(const char* message);

// Prints and pops the message, if there is one.
bool succeeded(lua_State* state, int status);

int add_traceback(lua_State* state);

// Like lua_pcall.
int call_interruptibly(lua_State* state, int arguments, int results);

}  // namespace hookline::lua
