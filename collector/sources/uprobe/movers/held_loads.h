// The loads of libraries that may be movers, on their way from the guard's sibling to the main
// thread. Only the main thread can make links, but it may be busy or stopped. So the sibling lets
// every other library pass by itself, and takes back a load that would be held for too long.
#pragma once

#include <hookline_bpf/mover_abi.h>
#include <unistd.h>

#include <deque>
#include <mutex>
#include <optional>

#include "base/file.h"
#include "base/time.h"

namespace hookline {

// The file that the waiting call is about to map. Not open if it cannot be read.
Fd open_file_of(const hl_move& move);

class HeldLoads {
 public:
  HeldLoads();  // throws Error

  // Readable while there is something to visit.
  [[nodiscard]] int descriptor() const { return news_.get(); }

  // For the sibling. Returns false if the load may go on at once. Throws Error.
  bool hold(const hl_move& load);

  [[nodiscard]] bool empty();

  // Each load is given once. It is still held afterwards.
  std::optional<hl_move> next_to_visit();

  // Whoever gets a load from one of these two must let its process go on.
  bool take(const hl_move& load);
  std::optional<hl_move> take_hopeless();

 private:
  struct Load {
    hl_move call;
    Clock::time_point deadline;
    bool is_visited = false;
  };

  int collector_ = getpid();
  Fd news_;
  std::mutex mutex_;
  bool has_news_ = false;
  std::deque<Load> loads_;  // the oldest first
};

}  // namespace hookline
