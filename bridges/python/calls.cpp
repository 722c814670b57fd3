#include "calls.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

#include "watcher.h"

// A collector reads it, to learn whether its watch has all the calls.
extern "C" {
[[gnu::visibility("protected")]] constinit std::atomic<bool> hookline_bridge_counts_calls{false};
}

namespace hookline::python {
namespace {

constexpr std::atomic<bool>& counting = hookline_bridge_counts_calls;

}  // namespace

bool counts_calls() { return counting.load(std::memory_order_relaxed); }

void forget_call_events() {
  counting = false;
  abandon_code();
}

void follow_gate() {
  const bool wanted = calls_are_wanted();
  if (wanted == counts_calls()) return;
  counting = wanted;
  KeptException exception;
  if (wanted) {
    OpenCalls::outdate_all();
    counting = turn_call_events_on();
  } else {
    turn_call_events_off();
    forget_code();
    start_watcher();
  }
  exception.restore();
}

void OpenCalls::leave_all() {
  stack_.end_down_to(0);
  if (greenlets_ != nullptr) greenlets_->end_all(stack_);
}

bool OpenCalls::make_room() {
  if (round_ != current_round) {
    leave_all();
    HOOKLINE_SWITCH_STACK(0);  // a new tracer does not know where the thread is
  }
  round_ = current_round;
  if (stack_.depth < stack_.capacity) return true;

  clean_up_later();
  const size_t capacity = std::max<size_t>(16, 2 * stack_.capacity);
  void* calls = std::realloc(stack_.calls, capacity * sizeof(CallStack::Call));
  if (calls == nullptr) return false;
  stack_.calls = static_cast<CallStack::Call*>(calls);
  stack_.capacity = capacity;
  return true;
}

void OpenCalls::follow_greenlets(const PyThreadState& thread, bool is_start) {
  if (greenlets_ == nullptr) {
    clean_up_later();
    greenlets_ = new (std::nothrow) Greenlets;
    if (greenlets_ == nullptr) return;
  }
  greenlets_->follow(stack_, thread, is_start);
  // A greenlet without a chunk will change its key with no switch.
  switch_mark_ = thread.datastack_chunk != nullptr ? switch_mark_of(thread) : 0;
}

void OpenCalls::clean_up_later() {
  static const pthread_key_t at_thread_exit = [] {
    // The parent of a fork began those spans, and ends them.
    pthread_atfork(nullptr, nullptr, [] {
      OpenCalls& calls = of_this_thread();
      calls.stack_.depth = 0;
      if (calls.greenlets_ != nullptr) calls.greenlets_->forget_all(calls.stack_);
      calls.round_ = 0;  // so that its next call says which stack it is on
    });
    pthread_key_t key = PTHREAD_KEYS_MAX;
    pthread_key_create(&key, [](void* data) {
      auto& calls = *static_cast<OpenCalls*>(data);
      calls.leave_all();
      std::free(calls.stack_.calls);
      delete calls.greenlets_;
      calls = {};
    });
    return key;
  }();
  pthread_setspecific(at_thread_exit, this);
}

}  // namespace hookline::python
