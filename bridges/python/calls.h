// Fires vm::method, and keeps the interpreter's call events on only while somebody looks.
#pragma once

#include <hookline/vm.h>

#include <cstdint>

#include "call_stack.h"
#include "greenlets.h"
#include "names.h"

namespace hookline::python {

// Turns call events on or off to match the gate. It may run Python code.
void follow_gate();

// These two need no GIL.
bool counts_calls();
inline bool calls_are_wanted() { return HOOKLINE_ENABLED(vm::method); }

// Once the interpreter is gone.
void forget_call_events();

// Each version of Python has its own source of call events: profile_hook.cpp or monitoring.cpp.
// Turning them on can fail, and then leaves an exception set.
bool turn_call_events_on();
void turn_call_events_off();
// While they are on: from now on, each event first looks for a switch between greenlets.
void look_for_switches();

// The spans that one thread has open. A return ends the innermost call of its frame and all that
// is above it, so spans end in stack order even if a return was not reported. The return of a call
// that began before the tracer came ends nothing.
class OpenCalls {
 public:
  static OpenCalls& of_this_thread() {
    // The lane has put this module's thread-local data in the static block already.
    [[gnu::tls_model("initial-exec")]] constinit static thread_local OpenCalls calls;
    return calls;
  }

  // What is open on any thread now belongs to a tracer that has left.
  static void outdate_all() { ++current_round; }

  // Comes before the rest of an event, if there may be greenlets.
  void follow_switch(bool is_start) {
    const PyThreadState& thread = *PyThreadState_Get();
    if (switch_mark_of(thread) != switch_mark_) [[unlikely]]
      follow_greenlets(thread, is_start);
  }

  void enter(const void* frame, PyCodeObject* code) { begin(key_of(frame, false), name_of(code)); }
  void leave(const void* frame) { end(key_of(frame, false)); }

  // `frame` is the caller's.
  void enter_builtin(const void* frame, PyCFunctionObject* function) {
    const Builtin builtin = describe(function);
    begin(key_of(frame, true), builtin.name);
    if (builtin.never_returns) leave_all();
  }
  void leave_builtin(const void* frame) { end(key_of(frame, true)); }

  // The program's own profiler was told of the call that has just begun.
  void share_innermost() {  // NOLINT(readability-make-member-function-const): it owns the calls
    if (stack_.depth > 0) stack_.calls[stack_.depth - 1].key |= shared;
  }
  [[nodiscard]] bool has_unshared_builtin(const void* frame) const {
    const size_t depth = depth_of(key_of(frame, true));
    return depth > 0 && (stack_.calls[depth - 1].key & shared) == 0;
  }

  // Those of the thread's suspended greenlets too.
  void leave_all();

 private:
  // A call's key is a frame's address, with these two flags.
  static constexpr std::uintptr_t of_builtin = 1;
  static constexpr std::uintptr_t shared = 2;

  static std::uintptr_t key_of(const void* frame, bool builtin) {
    return reinterpret_cast<std::uintptr_t>(frame) | (builtin ? of_builtin : 0);
  }

  void begin(std::uintptr_t key, Symbol name) {
    if ((stack_.depth == stack_.capacity || round_ != current_round) && !make_room()) [[unlikely]] {
      HOOKLINE_SCOPE(vm::method, name);  // with no memory left it still counts
      return;
    }
    stack_.calls[stack_.depth] = {key, HOOKLINE_BEGIN(vm::method, name)};
    ++stack_.depth;
  }

  // 0 if it is not open.
  [[nodiscard]] size_t depth_of(std::uintptr_t key) const {
    size_t depth = stack_.depth;
    while (depth > 0 && (stack_.calls[depth - 1].key & ~shared) != key) --depth;
    return depth;
  }

  void end(std::uintptr_t key) {
    if (const size_t depth = depth_of(key); depth > 0) stack_.end_down_to(depth - 1);
  }

  bool make_room();
  void follow_greenlets(const PyThreadState& thread, bool is_start);
  void clean_up_later();

  static inline unsigned current_round = 0;

  CallStack stack_;
  unsigned round_ = 0;
  Greenlets* greenlets_ = nullptr;  // owned
  std::uint64_t switch_mark_ = 0;   // no thread has this one
};

}  // namespace hookline::python
