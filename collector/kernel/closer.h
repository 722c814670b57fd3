// Closing a link waits for a grace period in the kernel, at times for 100 ms or more. This does
// it on other threads, several at once.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "base/file.h"

namespace hookline {

class Closer {
 public:
  Closer() = default;
  Closer(const Closer&) = delete;
  Closer& operator=(const Closer&) = delete;
  ~Closer();  // waits until all are closed

  void close(std::vector<Fd> descriptors);

 private:
  void work();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Fd> waiting_;
  size_t idle_workers_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace hookline
