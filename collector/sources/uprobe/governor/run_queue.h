// How long a thread is kept waiting for a core.
#pragma once

#include <optional>

#include "base/time.h"

namespace hookline {

class RunQueueClock {
 public:
  void watch(int pid, int thread);

  [[nodiscard]] bool is_running() const { return last_total_.has_value(); }

  // Since the last call of this or watch(). It is 0 where the kernel does not tell, or the thread
  // has ended.
  Nanoseconds take_wait();

 private:
  [[nodiscard]] std::optional<Nanoseconds> total_wait() const;

  int pid_ = 0;
  int thread_ = 0;
  std::optional<Nanoseconds> last_total_;
};

}  // namespace hookline
