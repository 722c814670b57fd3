/* A C module. */
#include <lauxlib.h>
#include <lua.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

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

static int microseconds(lua_State* state) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  lua_pushinteger(state, now.tv_sec * 1000000 + now.tv_nsec / 1000);
  return 1;
}

static int allocated_bytes(lua_State* state) {
  const struct mallinfo2 heap = mallinfo2();
  lua_pushinteger(state, (lua_Integer)heap.uordblks + (lua_Integer)heap.hblkhd);
  return 1;
}

static volatile sig_atomic_t urgent_signals;

static void on_urgent(int number) {
  (void)number;
  ++urgent_signals;
}

/* Takes SIGURG in the way that is named, or gives it back. */
static int take_urgent(lua_State* state) {
  static const char* const ways[] = {"signal", "sigaction", "block", "release", NULL};
  const int way = luaL_checkoption(state, 1, NULL, ways);
  sigset_t urgent;
  sigemptyset(&urgent);
  sigaddset(&urgent, SIGURG);
  if (way == 0 || way == 3) (void)signal(SIGURG, way == 0 ? on_urgent : SIG_DFL);
  if (way == 1) sigaction(SIGURG, &(struct sigaction){.sa_handler = on_urgent}, NULL);
  if (way >= 2) sigprocmask(way == 2 ? SIG_BLOCK : SIG_UNBLOCK, &urgent, NULL);
  return 0;
}

/* How many have come or are pending. */
static int count_urgent(lua_State* state) {
  sigset_t pending;
  sigpending(&pending);
  lua_pushinteger(state, urgent_signals + sigismember(&pending, SIGURG));
  return 1;
}

static int raise_urgent(lua_State* state) {
  (void)state;
  return raise(SIGURG);
}

/* Waits for an empty line of input, in poll or in read. */
static int await_line(lua_State* state) {
  char end = 0;
  if (lua_toboolean(state, 1)) return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, -1) < 0;
  return read(STDIN_FILENO, &end, 1) < 0;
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
                                       {"allocated_bytes", allocated_bytes},
                                       {"microseconds", microseconds},
                                       {"take_urgent", take_urgent},
                                       {"count_urgent", count_urgent},
                                       {"raise_urgent", raise_urgent},
                                       {"await_line", await_line},
                                       {"in_another_state", in_another_state},
                                       {NULL, NULL}};
  luaL_newlib(state, functions);
  return 1;
}
