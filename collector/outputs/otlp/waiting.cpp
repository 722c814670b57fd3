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

PushThread::PushThread(std::function<void()> work) {
  std::promise<void> finish;
  finished_ = finish.get_future();
  thread_ = std::thread{[work = std::move(work), finish = std::move(finish)]() mutable {
    // Some TLS libraries write to a socket without MSG_NOSIGNAL.
    sigset_t blocked{};
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
    work();
    finish.set_value();
  }};
}

PushThread::~PushThread() { finishes_by(Clock::now()) ? thread_.join() : thread_.detach(); }

bool PushThread::finishes_by(Clock::time_point time) const {
  return finished_.wait_until(time) == std::future_status::ready;
}

}  // namespace hookline
