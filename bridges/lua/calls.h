// The calls whose spans are open. Each coroutine has its own, and they end in its stack's order.
//
// A switch is reported when the debug hook next runs on another coroutine. That covers every way in
// which control can pass, and costs nothing while the hook is off.
#pragma once

#include "internals.h"

namespace hookline::lua {

// Also for a tail call, which ends the call that it replaces.
void begin_call(lua_State* state, const Activation& activation);
void end_call(lua_State* state, const Activation& activation);

// A protected call can be made by code that the hook does not see, such as the script's own hook.
// So nothing inside one may end the calls from before it. These two go around a protected call or a
// resume, and the second ends what an error has left open.
struct CallFence {
  uint64_t number;
};
enum class Entry { protected_call, resume };
CallFence before_entry(Entry entry);
void after_entry(lua_State* state, CallFence outer);

// For a coroutine that will never run again.
void end_calls_of(lua_State* state);
void end_all_calls();

}  // namespace hookline::lua
