#include "kernel/sibling.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <atomic>
#include <csignal>
#include <future>
#include <system_error>
#include <thread>

#include "base/error.h"
#include "kernel/blocked_signals.h"

namespace hookline {

// A clone uses the thread-local variables, errno among them, of the thread that made it. So that is
// a thread which then does nothing but wait for it.
struct Sibling::State {
  const char* name;
  std::function<void()> body;
  int pid = 0;
  std::promise<int> failure{};
  std::atomic<bool> has_ended = false;
  std::thread parent{};
  std::unique_ptr<std::array<char, size_t{128} << 10U>> stack{new decltype(stack)::element_type};

  static int live(void* own) {
    const auto& state = *static_cast<State*>(own);
    setsid();
    prctl(PR_SET_NAME, state.name);
    if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
      limit.rlim_cur = limit.rlim_max;
      setrlimit(RLIMIT_NOFILE, &limit);
    }
    state.body();
    return 0;
  }

  void clone_and_wait(int flags) {
    pid = clone(live, stack->data() + stack->size(), flags, this);
    failure.set_value(pid < 0 ? errno : 0);
    // It is not collected yet, so that its number cannot become another process's.
    siginfo_t end{};
    if (pid > 0) waitid(P_PID, static_cast<id_t>(pid), &end, WEXITED | WNOWAIT | __WALL);
    has_ended = true;
  }
};

Sibling::Sibling(const char* name, Descriptors descriptors, std::function<void()> body)
    : state_{new State{name, std::move(body)}} {
  int error_number = 0;
  try {
    const BlockedSignals blocked;
    std::future<int> failure = state_->failure.get_future();
    state_->parent = std::thread{&State::clone_and_wait, state_.get(),
                                 CLONE_VM | (descriptors == Descriptors::shared ? CLONE_FILES : 0)};
    error_number = failure.get();
  } catch (const std::system_error& error) {
    error_number = error.code().value();
  }
  if (error_number == 0) return;
  if (state_->parent.joinable()) state_->parent.join();
  throw Error{"cannot start {}: {} (raise the limit of processes)", name, reason(error_number)};
}

Sibling::~Sibling() {
  kill(state_->pid, SIGKILL);
  state_->parent.join();
  waitpid(state_->pid, nullptr, __WALL);
}

int Sibling::pid() const { return state_->pid; }

bool Sibling::has_ended() const { return state_->has_ended; }

Fd end_of_process(int pid) {
  Fd end{syscall(SYS_pidfd_open, pid, 0)};
  if (!end) throw Error{"cannot open a pidfd: {}", reason(errno)};
  return end;
}

}  // namespace hookline
