#include "base/signals.h"

#include <poll.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"

namespace hookline {

Signals::Signals(std::initializer_list<int> numbers) {
  sigset_t set{};
  sigemptyset(&set);
  for (const int number : numbers) sigaddset(&set, number);
  descriptor_ = Fd{signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK)};
  if (!descriptor_) throw Error{"cannot open a signalfd: {}", reason(errno)};

  // A closed pipe or a size limit then fails a write, which can be reported.
  sigaddset(&set, SIGPIPE);
  sigaddset(&set, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &set, &earlier_mask_);
}

std::optional<signalfd_siginfo> Signals::next() {
  signalfd_siginfo signal{};
  if (read(descriptor_.get(), &signal, sizeof signal) != sizeof signal) return std::nullopt;
  return signal;
}

void Signals::wait(const std::vector<int>& descriptors, Clock::time_point deadline) const {
  std::vector<pollfd> waits{{descriptor_.get(), POLLIN, 0}};
  for (const int descriptor : descriptors) waits.push_back({descriptor, POLLIN, 0});
  const long nanoseconds = std::max(Nanoseconds{deadline - Clock::now()}.count(), 0L);
  const timespec timeout{nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  ppoll(waits.data(), waits.size(), &timeout, nullptr);
}

void stop_by(int number, const std::function<void()>& prepare) {
  sigset_t only{};
  sigemptyset(&only);
  sigaddset(&only, number);
  static_cast<void>(std::raise(number));
  prepare();
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  pthread_sigmask(SIG_BLOCK, &only, nullptr);
}

}  // namespace hookline
