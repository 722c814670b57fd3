// A coroutine has room for one hook, and passes it on to those that it creates. So the script's own
// hook is remembered by which of the host's is installed: each stands for one function and mask.
// That needs no record for a coroutine, and nothing is left behind when the host's comes off.
#include "debug_hook.h"

#include <hookline/vm.h>

#include <array>
#include <cstdio>
#include <utility>

#include "calls.h"
#include "chunks.h"
#include "coroutines.h"
#include "heap.h"
#include "stock.h"

namespace hookline::lua {
namespace {

constexpr int call_events = LUA_MASKCALL | LUA_MASKRET;

struct ScriptHook {
  lua_Hook function = nullptr;
  int mask = 0;
  bool operator==(const ScriptHook&) const = default;
};

// The first stands for no hook of the script's.
std::array<ScriptHook, 64> script_hooks;
size_t script_hook_count = 1;

// Keeps the signal handler out.
volatile std::sig_atomic_t is_changing_hook = 0;

int wanted_events() {
  const bool wants_calls = HOOKLINE_ENABLED(vm::method) || instrumented_bodies != 0;
  return (wants_calls || awaited_chunks != 0 || hook_must_look != 0 ? call_events : 0) |
         (instrumented_lines != 0 ? LUA_MASKLINE : 0);
}

void on_event(lua_State* state, lua_Debug* event) {
  if (hook_events == 0 || (hook_events & interest_changed) != 0 || hook_must_look != 0) [[unlikely]]
    follow_interest(state);
  const auto& activation = *reinterpret_cast<const Activation*>(event->i_ci);
  if (event->event == LUA_HOOKLINE) {
    function_of(activation.code()).reach(event->currentline, state);
  } else if ((hook_events & call_events) == 0 || event->event == LUA_HOOKCOUNT) {
    return;
  } else if (event->event == LUA_HOOKRET) {
    end_call(state, activation);
  } else {
    begin_call(state, activation);
  }
}

[[gnu::noinline]] void on_shared_event(lua_State* state, lua_Debug* event, size_t number) {
  on_event(state, event);
  const int kind = event->event == LUA_HOOKTAILCALL ? LUA_HOOKCALL : event->event;
  const ScriptHook& hook = script_hooks[number];
  if ((hook.mask & (1 << kind)) != 0 && state != finalizing) hook.function(state, event);
}

template <size_t... Numbers>
constexpr auto make_host_hooks(std::index_sequence<Numbers...>) {
  return std::array<lua_Hook, sizeof...(Numbers) + 1>{
      on_event,
      [](lua_State* state, lua_Debug* event) { on_shared_event(state, event, Numbers + 1); }...};
}

constexpr auto host_hooks = make_host_hooks(std::make_index_sequence<script_hooks.size() - 1>{});

ScriptHook script_hook_of(lua_State* state) {
  const lua_Hook installed = stock::get_hook(state);
  if (installed != nullptr && is_scripts(state)) {
    for (size_t number = 0; number < script_hook_count; ++number) {
      if (installed == host_hooks[number]) return script_hooks[number];
    }
  }
  return {installed, stock::get_hook_mask(state)};
}

// Past the limit the script's hook has the coroutine to itself.
lua_Hook host_hook_for(ScriptHook hook) {
  size_t number = 0;
  while (number < script_hook_count && script_hooks[number] != hook) ++number;
  if (number == script_hooks.size()) return hook.function;
  if (number == script_hook_count) script_hooks[script_hook_count++] = hook;
  return host_hooks[number];
}

ScriptHook combined(lua_State* state, ScriptHook hook, int events) {
  events &= ~interest_changed;
  if (events == 0 && state != finalizing) return hook;
  const lua_Hook shared = host_hook_for(hook);
  return shared == hook.function ? hook : ScriptHook{shared, hook.mask | events};
}

void install(lua_State* state, int events) {
  const ScriptHook wanted = combined(state, script_hook_of(state), events);
  if (wanted == ScriptHook{stock::get_hook(state), stock::get_hook_mask(state)}) return;
  // Setting a hook restarts the script's count of instructions, which may be its time limit.
  const int count_left = inside(state).count_left;
  stock::set_hook(state, wanted.function, wanted.mask, lua_gethookcount(state));
  inside(state).count_left = count_left;
}

}  // namespace

void follow_interest(lua_State* state) {
  is_changing_hook = 1;
  const int events = wanted_events();
  hook_events = events;
  install(state, events);
  follow_allocation_interest(state);
  is_changing_hook = 0;
  if ((events & call_events) == 0) end_all_calls();
}

void notice_interest() {
  if (is_changing_hook != 0 || resumed_count == 0) return;
  is_changing_hook = 1;
  const int events = wanted_events();
  if (events != hook_events) hook_events = hook_events | events | interest_changed;
  for (size_t index = 0; may_need_hook() && index < resumed_count; ++index)
    install(resumed[index], hook_events);
  follow_allocation_interest(resumed[0]);
  is_changing_hook = 0;
}

extern "C" {

void lua_sethook(lua_State* state, lua_Hook function, int mask, int count) {
  if (!is_scripts(state)) return stock::set_hook(state, function, mask, count);
  const std::sig_atomic_t was_changing = is_changing_hook;  // Ctrl-C comes here too
  is_changing_hook = 1;
  const bool is_off = function == nullptr || mask == 0;
  const ScriptHook wanted =
      combined(state, is_off ? ScriptHook{} : ScriptHook{function, mask}, hook_events);
  stock::set_hook(state, wanted.function, wanted.mask, count);
  is_changing_hook = was_changing;
}

lua_Hook lua_gethook(lua_State* state) { return script_hook_of(state).function; }

int lua_gethookmask(lua_State* state) {
  // The watcher may put the host's hook on between the two reads.
  const int mask = stock::get_hook_mask(state);
  const ScriptHook hook = script_hook_of(state);
  return hook.mask & mask;
}
}

}  // namespace hookline::lua
