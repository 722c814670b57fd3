// Steps in wherever control passes to another coroutine, a finalizer or an error's catcher.
#include "coroutines.h"

#include <hookline/vm.h>

#include <algorithm>

#include "calls.h"
#include "chunks.h"
#include "debug_hook.h"
#include "stock.h"

namespace hookline::lua {
namespace {

bool has_stopped(lua_State* state) {
  return inside(state).status != LUA_OK || inside(state).activation->caller == nullptr;
}

size_t count_running() {
  size_t count = resumed_count;
  while (count > 1 && has_stopped(resumed[count - 1])) --count;
  return count;
}

// Returns how many were running before.
size_t note_running(lua_State* state) {
  const size_t count = count_running();
  const bool is_new = resumed[count - 1] != state && count < resumed.size();
  if (is_new) resumed[count] = state;
  resumed_count = count + (is_new ? 1 : 0);
  return count;
}

template <Entry Kind, typename Action>
[[gnu::noinline]] int run_hooked(lua_State* state, size_t outer_count, Action action) {
  const CallFence outer_fence = before_entry(Kind);
  follow_interest(state);
  const int status = action();
  after_entry(state, outer_fence);
  resumed_count = std::min(size_t{resumed_count}, outer_count);
  follow_interest(resumed[resumed_count - 1]);
  return status;
}

// A coroutine gets the hook as it starts to run, so there is no list of all of them to keep. With
// nobody looking this leaves no frame: after a yield's longjmp, each return is mispredicted.
template <Entry Kind, typename Action>
int run_on(lua_State* state, Action action) {
  const size_t outer_count = note_running(state);
  return may_need_hook() ? run_hooked<Kind>(state, outer_count, action) : action();
}

// Lua puts `allows_hooks` back afterwards.
template <typename Action>
[[gnu::noinline]] int run_finalizer(lua_State* state, Action action) {
  lua_State* const outer = finalizing;
  finalizing = state;
  follow_interest(state);
  inside(state).allows_hooks = 1;
  const int status = run_on<Entry::protected_call>(state, action);
  inside(state).allows_hooks = 0;
  finalizing = outer;
  return status;
}

void report_error(lua_State* state, int status) {
  const char* type = status == LUA_ERRMEM ? "memory" : luaL_typename(state, -1);
  lua_Debug frame;
  for (int level = 0; lua_getstack(state, level, &frame) != 0; ++level) {
    const auto& activation = *reinterpret_cast<const Activation*>(frame.i_ci);
    if (!activation.is_lua()) continue;
    lua_getinfo(state, "l", &frame);
    return HOOKLINE_FIRE(vm::exception, type, function_of(activation.code()).symbol(),
                         frame.currentline);
  }
  HOOKLINE_FIRE(vm::exception, type, Symbol{"[C]"}, -1);
}

}  // namespace

extern "C" {

int lua_resume(lua_State* state, lua_State* from, int arguments, int* results) {
  const auto resume = [=] { return stock::resume(state, from, arguments, results); };
  return is_scripts(state) ? run_on<Entry::resume>(state, resume) : resume();
}

// It runs the coroutine's pending __close methods.
int lua_resetthread(lua_State* state) {
  const auto reset = [=] { return stock::reset_thread(state); };
  return is_scripts(state) ? run_on<Entry::resume>(state, reset) : reset();
}

#if LUA_VERSION_RELEASE_NUM >= 50406
int lua_closethread(lua_State* state, lua_State* from) {
  const auto close = [=] { return stock::close_thread(state, from); };
  return is_scripts(state) ? run_on<Entry::resume>(state, close) : close();
}
#endif

int luaD_pcall(lua_State* state, stock::ProtectedCall function, void* data, ptrdiff_t top,
               ptrdiff_t handler) {
  const auto call = [=] { return stock::call_protected(state, function, data, top, handler); };
  if (!is_scripts(state)) return call();
  if (may_need_hook() && (inside(state).activation->status & Activation::calls_finalizer) != 0)
    return run_finalizer(state, call);
  return run_on<Entry::protected_call>(state, call);
}

// Its address will be used again.
void luaE_freethread(lua_State* state, lua_State* collected) {
  if (is_scripts(state)) {
    resumed_count = count_running();
    if (may_need_hook()) end_calls_of(collected);
  }
  stock::free_coroutine(state, collected);
}

[[noreturn]] void luaD_throw(lua_State* state, int status) {
  if (HOOKLINE_ENABLED(vm::exception) && is_scripts(state) &&
      (status == LUA_ERRRUN || status == LUA_ERRMEM))
    report_error(state, status);
  stock::raise(state, status);
}
}

}  // namespace hookline::lua
