// CPython's stacks. The recipes here find a thread's state, and bpf/python.bpf.h reads its frames.
#pragma once

#include <map>

#include "runtimes/cpython/functions.h"

namespace hookline::cpython {

// In the state of the interpreter's lock.
inline constexpr std::uint64_t locked_before_condition = 16;

// For the events of a thread that holds the lock. Call it once their probes have been added.
void find_stacks(Finder& finder, const Layout& layout);

// For the ends of waits, by their addresses. Each may have the first argument of its function.
void add_stacks_of_lock(Finder& finder, const Layout& layout,
                        const std::map<Address, std::optional<Value>>& ends);

}  // namespace hookline::cpython
