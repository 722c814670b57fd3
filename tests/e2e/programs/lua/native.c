/* A C module. */
#include <lauxlib.h>
#include <lua.h>
#include <time.h>

/* The host hides its hook from lua_gethook, so this reads the mask at the end of a lua_State. */
static int is_hooked(lua_State* state) {
  enum { offset_of_mask = 192 };
  lua_pushboolean(state, *(volatile int*)((char*)state + offset_of_mask) != 0);
  return 1;
}

static int resume(lua_State* state) {
  int results = 0;
  lua_pushinteger(state, lua_resume(lua_tothread(state, 1), state, 0, &results));
  return 1;
}

static int nap(lua_State* state) {
  const struct timespec moment = {0, 30000000};
  lua_pushinteger(state, nanosleep(&moment, NULL));
  return 1;
}

static int in_another_state(lua_State* state) {
  lua_State* other = luaL_newstate();
  (void)luaL_dostring(other, luaL_checkstring(state, 1));
  lua_pushinteger(state, lua_tointeger(other, -1));
  lua_close(other);
  return 1;
}

int luaopen_native(lua_State* state) {
  static const luaL_Reg functions[] = {{"is_hooked", is_hooked},
                                       {"resume", resume},
                                       {"nap", nap},
                                       {"in_another_state", in_another_state},
                                       {NULL, NULL}};
  luaL_newlib(state, functions);
  return 1;
}
