// Lua's own versions of the functions that the host defines in its place.
//
// The build renames each in a copy of the static library, and has the linker send the library's
// calls to the host's. C modules get the host's too. A script sees no difference, as it would if
// `load` or `coroutine.resume` were replaced in its tables.
#pragma once

#include "internals.h"

namespace hookline::lua::stock {

using ProtectedCall = void (*)(lua_State*, void*);

void close(lua_State*) __asm__("__real_stock_lua_close");
lua_Hook get_hook(lua_State*) __asm__("__real_stock_lua_gethook");
int get_hook_mask(lua_State*) __asm__("__real_stock_lua_gethookmask");
void set_hook(lua_State*, lua_Hook, int mask, int count) __asm__("__real_stock_lua_sethook");
int load(lua_State*, lua_Reader, void*, const char* name,
         const char* mode) __asm__("__real_stock_lua_load");
int resume(lua_State*, lua_State* from, int, int*) __asm__("__real_stock_lua_resume");
int reset_thread(lua_State*) __asm__("__real_stock_lua_resetthread");
int close_thread(lua_State*, lua_State* from) __asm__("__real_stock_lua_closethread");

void change_gc_mode(lua_State*, int mode) __asm__("__real_stock_luaC_changemode");
void collect_fully(lua_State*, int is_emergency) __asm__("__real_stock_luaC_fullgc");
void collect_a_step(lua_State*) __asm__("__real_stock_luaC_step");
int call_protected(lua_State*, ProtectedCall, void*, ptrdiff_t top,
                   ptrdiff_t handler) __asm__("__real_stock_luaD_pcall");
[[noreturn]] void raise(lua_State*, int status) __asm__("__real_stock_luaD_throw");
void free_coroutine(lua_State*, lua_State*) __asm__("__real_stock_luaE_freethread");
void free_prototype(lua_State*, Prototype*) __asm__("__real_stock_luaF_freeproto");

}  // namespace hookline::lua::stock
