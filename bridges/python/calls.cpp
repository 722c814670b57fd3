#include "calls.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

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

bool OpenCalls::make_room() {
  if (round_ != current_round) leave_all();
  round_ = current_round;
  if (depth_ < capacity_) return true;

  static const pthread_key_t at_thread_exit = [] {
    // The parent of a fork began those spans, and ends them.
    pthread_atfork(nullptr, nullptr, [] { of_this_thread().depth_ = 0; });
    pthread_key_t key = PTHREAD_KEYS_MAX;
    pthread_key_create(&key, [](void* data) {
      auto& calls = *static_cast<OpenCalls*>(data);
      calls.leave_all();
      std::free(calls.calls_);
      calls = {};
    });
    return key;
  }();
  pthread_setspecific(at_thread_exit, this);

  const size_t capacity = std::max<size_t>(64, 2 * capacity_);
  void* calls = std::realloc(calls_, capacity * sizeof(Call));
  if (calls == nullptr) return false;
  calls_ = static_cast<Call*>(calls);
  capacity_ = capacity;
  return true;
}

}  // namespace hookline::python
