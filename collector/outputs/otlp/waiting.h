// What the threads that push by OTLP share.
#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <thread>

#include "base/file.h"
#include "base/time.h"

namespace hookline {

// After the order to stop, a thread has this long for its last push, and then to close.
inline constexpr std::chrono::milliseconds last_push_time{550};
inline constexpr std::chrono::milliseconds time_to_close{70};

// The order to stop. It ends a sleep, and a transfer that watches its descriptor.
class StopOrder {
 public:
  // Throws Error.
  StopOrder();

  void give() const;
  // False when it is time to stop.
  [[nodiscard]] bool sleep_until(Clock::time_point time) const;
  [[nodiscard]] int descriptor() const { return event_.get(); }

 private:
  Fd event_;
};

// A thread that is left behind if it has not finished, since it may be in a call that nothing
// interrupts, such as an older libcurl's name lookup. So `work` must own what it uses.
class PushThread {
 public:
  explicit PushThread(std::function<void()> work);
  PushThread(const PushThread&) = delete;
  PushThread& operator=(const PushThread&) = delete;
  ~PushThread();

  [[nodiscard]] bool finishes_by(Clock::time_point time) const;

 private:
  std::future<void> finished_;
  std::thread thread_;
};

}  // namespace hookline
