// Closing a link waits for a grace period in the kernel, often for 100 ms. This keeps that wait
// off the main loop, and lets many links share it.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/file.h"
#include "base/time.h"

namespace hookline {

class Watchdog;

// How far the threads are with a few descriptors.
class Closing {
 public:
  [[nodiscard]] bool is_over() const { return open_ == 0; }

  // These two are complete once it is over.
  [[nodiscard]] Nanoseconds work() const { return Nanoseconds{work_ns_}; }
  [[nodiscard]] Clock::time_point last_end() const { return last_end_; }

 private:
  friend class Closer;

  std::atomic<size_t> open_ = 0;
  std::atomic<Nanoseconds::rep> work_ns_ = 0;
  std::atomic<Clock::time_point> last_end_{Clock::now()};
};

class Closer {
 public:
  explicit Closer(Watchdog* watchdog = nullptr) : watchdog_{watchdog} {}
  Closer(const Closer&) = delete;
  Closer& operator=(const Closer&) = delete;
  ~Closer();  // waits until all are closed

  // They stay open until one of the next two calls, or until many have gathered.
  void add(std::vector<Fd> descriptors);

  // These wait for close_last_too. If the collector ends first, they are closed after all others.
  void add_last(std::vector<Fd> descriptors);
  void close_last_too();

  void close_on_threads();

  // For links that are trapping: at once, and ahead of those that wait.
  std::shared_ptr<const Closing> close_first(std::vector<Fd> descriptors);

  // Those that are not closed yet.
  [[nodiscard]] size_t backlog();

  // For a collector that is about to exit: nothing more goes to the threads before the end.
  void hold();

  // Likewise: the watchdog takes the wait.
  void leave_to_watchdog();

 private:
  struct Job {
    Fd descriptor;
    std::shared_ptr<Closing> closing{};
  };

  void finish(Job job) const;
  void close_gathered_and_wait();
  void start_workers();
  void work();

  Watchdog* watchdog_;  // which may know of the descriptors
  std::vector<Fd> gathered_;
  std::vector<Fd> last_;
  bool is_held_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job> waiting_;
  size_t idle_workers_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace hookline
