// The calls that one thread or one greenlet has open.
#pragma once

#include <hookline/vm.h>

#include <cstdint>

namespace hookline::python {

// It owns `calls`, but has no destructor: a C atexit handler may still run Python on the main
// thread.
struct CallStack {
  struct Call {
    std::uintptr_t key;
    hookline_token token;
  };

  Call* calls = nullptr;
  size_t depth = 0;
  size_t capacity = 0;
  std::uintptr_t id = 0;  // for HOOKLINE_SWITCH_STACK

  void end_down_to(size_t wanted_depth) {
    while (depth > wanted_depth) HOOKLINE_END(vm::method, calls[--depth].token);
  }
};

}  // namespace hookline::python
