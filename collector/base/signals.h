// Takes signals as messages, and waits for them together with other descriptors.
#pragma once

#include <sys/signalfd.h>

#include <csignal>
#include <functional>
#include <initializer_list>
#include <optional>
#include <vector>

#include "base/file.h"
#include "base/time.h"

namespace hookline {

class Signals {
 public:
  // Blocks them for the rest of the process's life. Call it before any thread is started.
  explicit Signals(std::initializer_list<int> numbers);

  std::optional<signalfd_siginfo> next();

  // Returns on a signal, on input, or at the deadline.
  void wait(const std::vector<int>& descriptors, Clock::time_point deadline) const;

  [[nodiscard]] const sigset_t& earlier_mask() const { return earlier_mask_; }

 private:
  sigset_t earlier_mask_{};
  Fd descriptor_;
};

// Lets a blocked signal stop the process after all, once `prepare` is done. A SIGCONT that comes
// meanwhile calls that off.
void stop_by(int number, const std::function<void()>& prepare);

}  // namespace hookline
