#include "calls.h"

#include <hookline/vm.h>

#include <cstdlib>

#include "chunks.h"
#include "native_names.h"

namespace hookline::lua {
namespace {

struct OpenCall {
  const Activation* activation;
  hookline_token token;
  Chunk* visited;  // if `visit` is open
  uint32_t level;
  hookline_visit visit;
};

// Not a vector: it is used until the process ends, and must not throw through Lua.
OpenCall* open_calls = nullptr;
size_t open_call_count = 0;
size_t open_call_room = 0;

bool make_room_for_calls() {
  const size_t room = 2 * open_call_room + 64;
  void* larger = std::realloc(open_calls, room * sizeof(OpenCall));
  if (larger == nullptr) return false;
  open_calls = static_cast<OpenCall*>(larger);
  open_call_room = room;
  return true;
}

[[gnu::always_inline]] inline void end_innermost() {
  OpenCall& call = open_calls[--open_call_count];
  if (call.visited != nullptr) [[unlikely]] {
    drop_failure(hookline_code_leave(&call.visit, hookline_void_result()));
    --call.visited->open_visits;
  }
  HOOKLINE_END(vm::method, call.token);
}

// A caller that is not here began before the hook, or before a yield. Either way, all that is here
// of this level lay above it.
[[gnu::always_inline]] inline void end_calls_above(const Activation* caller) {
  while (open_call_count != 0) {
    const OpenCall& innermost = open_calls[open_call_count - 1];
    if (innermost.activation == caller || innermost.level < call_level) return;
    end_innermost();
  }
}

}  // namespace

void begin_call(lua_State* state, const Activation& activation) {
  end_calls_above(activation.caller);
  const bool has_room = open_call_count != open_call_room || make_room_for_calls();
  OpenCall unkept;
  OpenCall& call = has_room ? open_calls[open_call_count++] : unkept;
  call.activation = &activation;
  call.level = call_level;
  call.visited = nullptr;
  if (activation.is_lua()) {
    Function& function = function_of(activation.code());
    if (function.is_awaited) [[unlikely]]
      note_first_run(function);
    call.token = HOOKLINE_BEGIN(vm::method, function.symbol());
    if (function.body != nullptr && hookline_code_is_instrumented(function.body) && has_room) {
      call.visited = function.chunk;
      ++call.visited->open_visits;
      drop_failure(hookline_code_enter(&call.visit, function.body, &function, state, nullptr));
    }
  } else {
    call.token = HOOKLINE_BEGIN(vm::method, native_name(state, activation.code()));
  }
  if (!has_room) HOOKLINE_END(vm::method, call.token);
}

void end_call(const Activation& activation) { end_calls_above(activation.caller); }

void end_calls_above_level() {
  while (open_call_count != 0 && open_calls[open_call_count - 1].level > call_level)
    end_innermost();
}

void end_all_calls() {
  while (open_call_count != 0) end_innermost();
}

}  // namespace hookline::lua
