// Which coroutines are running.
#pragma once

#include <array>

#include "internals.h"

namespace hookline::lua {

inline const Heap* scripts_heap = nullptr;

// The main coroutine, the one that it has resumed, and so on. The last few may have stopped since.
// The watcher's signal handler reads it. Lua nests no deeper than 200, unless C code hides a
// resume.
inline std::array<lua_State* volatile, 256> resumed{};
inline volatile size_t resumed_count = 0;

// The coroutine that is in a finalizer, where Lua itself would call no hook.
inline lua_State* volatile finalizing = nullptr;

// A C module may make states of its own, on any thread. Those are left alone.
inline bool is_scripts(lua_State* state) { return inside(state).heap == scripts_heap; }

}  // namespace hookline::lua
