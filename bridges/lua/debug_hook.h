// Puts Lua's debug hook on while somebody is interested, beside any hook of the script's own.
#pragma once

#include <csignal>
#include <lua.hpp>

namespace hookline::lua {

// The events that the host has asked for, and `interest_changed` if they are out of date.
inline volatile std::sig_atomic_t hook_events = 0;
constexpr int interest_changed = 1 << 8;

// Set while the watcher has no timer. The hook then stays on for calls, and looks for tracers.
inline volatile std::sig_atomic_t hook_must_look = 0;

inline bool may_need_hook() { return hook_events != 0; }

// Brings the hook of this coroutine, which is about to run, and the allocator up to date.
void follow_interest(lua_State* state);

// For the running coroutines. It only ever adds events, and leaves the rest to the hook, so it is
// safe in a signal handler on the script's thread.
void notice_interest();

}  // namespace hookline::lua
