#include "calls.h"

#include <hookline/vm.h>

#include <cstdlib>
#include <unordered_map>
#include <utility>

#include "chunks.h"
#include "coroutines.h"
#include "native_names.h"

namespace hookline::lua {
namespace {

struct OpenCall {
  const Activation* activation;
  hookline_token token;
  Chunk* visited;  // if `visit` is open
  uint64_t last_fence;
  hookline_visit visit;
};

// Not a vector: it is used until the process ends, and must not throw through Lua.
struct CallStack {
  lua_State* coroutine = nullptr;
  OpenCall* calls = nullptr;
  size_t count = 0;
  size_t room = 0;
  size_t open_visits = 0;
};

// That of the coroutine which was last reported. The stand-in is for when there is none, or no
// memory for one. It never has room for a call.
CallStack no_stack;
CallStack* current = &no_stack;

// Fences are numbered as they are made. The innermost is 0 if the running coroutine has none.
uint64_t last_fence = 0;
uint64_t innermost_fence = 0;

// Never destroyed: the state may be closed as the process exits.
std::unordered_map<lua_State*, CallStack>& stacks() {
  static auto& all = *new std::unordered_map<lua_State*, CallStack>;
  return all;
}

bool make_room(CallStack& stack) {
  if (&stack == &no_stack) return false;
  const size_t room = 2 * stack.room + 4;
  void* larger = std::realloc(stack.calls, room * sizeof(OpenCall));
  if (larger == nullptr) return false;
  stack.calls = static_cast<OpenCall*>(larger);
  stack.room = room;
  return true;
}

void leave_visit(CallStack& stack, OpenCall& call) {
  drop_failure(hookline_code_leave(&call.visit, hookline_void_result()));
  --std::exchange(call.visited, nullptr)->open_visits;
  --stack.open_visits;
}

[[gnu::always_inline]] inline void end_innermost(CallStack& stack) {
  OpenCall& call = stack.calls[--stack.count];
  if (call.visited != nullptr) [[unlikely]]
    leave_visit(stack, call);
  HOOKLINE_END(vm::method, call.token);
}

// A caller that is not here began before the hook. All that is here lay above it.
[[gnu::always_inline]] inline void end_calls_above(CallStack& stack, const Activation* caller) {
  while (stack.count != 0) {
    const OpenCall& innermost = stack.calls[stack.count - 1];
    if (innermost.activation == caller || innermost.last_fence < innermost_fence) return;
    end_innermost(stack);
  }
}

void report_switch(lua_State* state) {
  HOOKLINE_SWITCH_STACK(state == resumed[0] ? 0 : reinterpret_cast<uintptr_t>(state));
}

void discard(CallStack& stack) {
  const bool visits_it = &stack != current && stack.count != 0;
  if (visits_it) report_switch(stack.coroutine);
  while (stack.count != 0) end_innermost(stack);
  if (visits_it && current != &no_stack) report_switch(current->coroutine);
  if (&stack == current) current = &no_stack;
  std::free(stack.calls);
  stacks().erase(static_cast<lua_State*>(stack.coroutine));
}

// Tools expect the visits of a thread to nest, so those of a coroutine do not outlast a yield.
void settle_current() {
  if (current == &no_stack || current->coroutine == resumed[0]) return;
  const Coroutine& coroutine = inside(current->coroutine);
  if (coroutine.status > LUA_YIELD || coroutine.activation->caller == nullptr)
    return discard(*current);
  if (coroutine.status != LUA_YIELD) return;
  for (size_t index = current->count; current->open_visits != 0;) {
    OpenCall& call = current->calls[--index];
    if (call.visited != nullptr) leave_visit(*current, call);
  }
}

[[gnu::noinline]] void switch_to(lua_State* state) noexcept {
  settle_current();
  try {
    current = &stacks().try_emplace(state, CallStack{state}).first->second;
  } catch (const std::bad_alloc&) {
    current = &no_stack;
  }
  report_switch(state);
}

[[gnu::always_inline]] inline CallStack& stack_of(lua_State* state) {
  if (current->coroutine != state) [[unlikely]]
    switch_to(state);
  return *current;
}

}  // namespace

void begin_call(lua_State* state, const Activation& activation) {
  CallStack& stack = stack_of(state);
  end_calls_above(stack, activation.caller);
  const bool has_room = stack.count != stack.room || make_room(stack);
  OpenCall unkept;
  OpenCall& call = has_room ? stack.calls[stack.count++] : unkept;
  call.activation = &activation;
  call.last_fence = last_fence;
  call.visited = nullptr;
  if (activation.is_lua()) {
    Function& function = function_of(activation.code());
    if (function.is_awaited) [[unlikely]]
      note_first_run(function);
    call.token = HOOKLINE_BEGIN(vm::method, function.symbol());
    if (function.body != nullptr && hookline_code_is_instrumented(function.body) && has_room) {
      call.visited = function.chunk;
      ++call.visited->open_visits;
      ++stack.open_visits;
      drop_failure(hookline_code_enter(&call.visit, function.body, &function, state, nullptr));
    }
  } else {
    call.token = HOOKLINE_BEGIN(vm::method, native_name(state, activation.code()));
  }
  if (!has_room) HOOKLINE_END(vm::method, call.token);
}

void end_call(lua_State* state, const Activation& activation) {
  end_calls_above(stack_of(state), activation.caller);
}

CallFence before_entry(Entry entry) {
  return {std::exchange(innermost_fence, entry == Entry::protected_call ? ++last_fence : 0)};
}

void after_entry(lua_State* state, CallFence outer) {
  if (current->coroutine == state || stacks().contains(state)) {
    end_calls_above(stack_of(state), inside(state).activation);
    settle_current();
  }
  innermost_fence = outer.number;
}

void end_calls_of(lua_State* state) {
  if (const auto found = stacks().find(state); found != stacks().end()) discard(found->second);
}

// The running coroutines come first, from the innermost, for the order of their visits.
void end_all_calls() {
  if (stacks().empty()) return;
  if (current != &no_stack) discard(*current);
  for (size_t index = resumed_count; index != 0;) end_calls_of(resumed[--index]);
  while (!stacks().empty()) discard(stacks().begin()->second);
}

}  // namespace hookline::lua
