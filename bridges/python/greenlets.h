// Gives each greenlet of a thread its own open calls, and reports the switches between them.
//
// The bridge never calls greenlet, whose one trace function for each thread belongs to the program.
// It only reads what greenlet changes in the interpreter's thread state, at the next call event:
//
// - `context_ver` rises with each switch, since each greenlet has its own context variables. It
// also
//   rises for other reasons, such as a step of an asyncio task.
// - Each greenlet has its own stack of frames, whose first chunk stays in place while it lives.
// That
//   address is the greenlet's key.
// - A greenlet that has only resumed generators has no chunk yet. Its outermost generator stands
// in.
//
// Whichever greenlet a thread runs when it is first seen counts as the thread's own stack, because
// the calls that are open already were begun there.
#pragma once

#include <unordered_map>

#include "call_stack.h"
#include "python.h"

namespace hookline::python {

// Whether greenlet has ever been imported. Until then, no call event looks for a switch.
bool may_have_greenlets();

// It differs after each switch, and in each new thread state.
inline std::uint64_t switch_mark_of(const PyThreadState& thread) {
  return thread.context_ver + (thread.id << 32U);
}

// Those of one thread. `running` is the stack to which its calls go. Only `follow` needs the GIL.
class Greenlets {
 public:
  // `is_start` says that the event is the start of a Python function.
  void follow(CallStack& running, const PyThreadState& thread, bool is_start);

  // After either of these, the running greenlet is the thread's own stack. It must have no calls.
  void end_all(CallStack& running);
  void forget_all(CallStack& running);

 private:
  void suspend(const CallStack& running);
  CallStack take(const void* key);

  std::unordered_map<const void*, CallStack> suspended_;  // only those with open calls
  const void* running_key_ = nullptr;
  const void* own_key_ = nullptr;
};

}  // namespace hookline::python
