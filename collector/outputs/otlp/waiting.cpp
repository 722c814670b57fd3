#include "outputs/otlp/waiting.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>

#include "base/error.h"

namespace hookline {

StopOrder::StopOrder() : event_{eventfd(0, EFD_CLOEXEC)} {
  if (!event_) throw Error{"cannot push OTLP: {}", reason(errno)};
}

void StopOrder::give() const { eventfd_write(event_.get(), 1); }

bool StopOrder::sleep_until(Clock::time_point time) const {
  pollfd watched{event_.get(), POLLIN, 0};
  do {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(time - Clock::now());
    if (poll(&watched, 1, static_cast<int>(std::clamp<long>(left.count(), 0, INT_MAX))) > 0)
      return false;
  } while (Clock::now() < time);
  return true;
}

void block_sigpipe() {
  sigset_t set{};
  sigemptyset(&set);
  sigaddset(&set, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
}

}  // namespace hookline
