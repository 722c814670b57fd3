#include "kernel/shield.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <thread>

#include "base/time.h"
#include "kernel/blocked_signals.h"

namespace hookline {
namespace {

struct alignas(16) Stack {
  std::array<char, size_t{32} << 10U> bytes;

  [[nodiscard]] void* top() { return bytes.data() + bytes.size(); }
};

// The kernel writes a shield's PID to its place, and zero when it has ended. There are more places
// than threads that make or close links.
constexpr pid_t reserved = -1;
std::array<std::atomic<pid_t>, 128> shields{};

std::atomic<pid_t>* reserve_place() {
  for (std::atomic<pid_t>& place : shields) {
    if (pid_t free = 0; place.compare_exchange_strong(free, reserved)) return &place;
  }
  return nullptr;
}

struct Errand {
  const std::function<void()>& work;
  bool has_begun = false;
  int error_number = EINTR;

  // A clone uses the thread-local variables of the thread that made it, which only waits.
  static int run(void* own) {
    auto& errand = *static_cast<Errand*>(own);
    setpgid(0, 0);
    prctl(PR_SET_NAME, "hl-shield");
    const Nanoseconds work_before = thread_cpu_time();
    errand.has_begun = true;
    errand.work();
    errand.error_number = errno;
    add_to_thread_cpu_time(thread_cpu_time() - work_before);
    return 0;
  }
};

// A SIGSTOP to the collector's group may reach it as it leaves that group, and SIGCONT would not.
void await_end(pid_t pid) {
  for (int status = 0; waitpid(pid, &status, __WALL | WUNTRACED) == pid && WIFSTOPPED(status);)
    kill(pid, SIGCONT);
}

int hold_until_killed(void* parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  while (getppid() == *static_cast<pid_t*>(parent)) pause();
  return 0;
}

}  // namespace

void run_shielded(const std::function<void()>& work) {
  Errand errand{work};
  if (std::atomic<pid_t>* const place = reserve_place()) {
    const BlockedSignals blocked;
    Stack stack;
    const pid_t pid = clone(Errand::run, stack.top(),
                            CLONE_VM | CLONE_FILES | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID,
                            &errand, place, nullptr, place);
    if (pid > 0) {
      await_end(pid);
    } else {
      *place = 0;
    }
  }
  if (!errand.has_begun) return work();
  errno = errand.error_number;
}

void close_shielded(Fd& link) {
  run_shielded([&link] { link.reset(); });
}

bool is_shield(int pid) {
  return std::ranges::any_of(shields, [pid](pid_t shield) { return shield == pid; });
}

void await_shields() {
  while (std::ranges::any_of(shields, [](pid_t pid) { return pid > 0; }))
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
}

void close_by_exit(int descriptor) {
  Stack stack;
  pid_t own = getpid();
  const pid_t heir = clone(hold_until_killed, stack.top(), CLONE_VM, &own);
  close(descriptor);
  if (heir < 0) return;
  kill(heir, SIGKILL);
  waitpid(heir, nullptr, __WALL);
}

}  // namespace hookline
