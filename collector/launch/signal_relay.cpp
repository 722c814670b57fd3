#include "launch/signal_relay.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <cerrno>
#include <thread>

#include "base/error.h"

namespace hookline {
namespace {

// A supervisor may signal each process in turn, so the command's own copy gets a moment to arrive.
bool command_has_it_too(int number, const SignalRelay& relay) {
  using namespace std::chrono_literals;

  const Clock::time_point recently = Clock::now() - 250ms;
  if (relay.last_signalled(number) < recently) std::this_thread::sleep_for(10ms);
  return relay.last_signalled(number) >= recently;
}

}  // namespace

// The terminal's signals go to the whole foreground group, but for the hang-up that it sends to the
// session's leader.
void SignalRelay::pass_on(Signals& signals) const {
  while (const auto signal = signals.next()) {
    const auto number = static_cast<int>(signal->ssi_signo);
    if (number == SIGCHLD) continue;
    const bool from_outside =
        signal->ssi_code != SI_KERNEL && !is_descendant(static_cast<int>(signal->ssi_pid));
    const bool hang_up = number == SIGHUP && signal->ssi_code == SI_KERNEL && getsid(0) == getpid();
    if ((from_outside || hang_up) && !command_has_it_too(number, *this)) kill(command, number);
  }
}

SignalWitness::SignalWitness() {
  void* page =
      mmap(nullptr, sizeof(Times), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) throw Error{"cannot map memory: {}", reason(errno)};
  times_.reset(new (page) Times{}, [](Times* times) { munmap(times, sizeof *times); });
  const int collector = getpid();
  pid_ = fork();
  if (pid_ < 0) throw Error{"cannot start a process: {}", reason(errno)};
  if (pid_ > 0) return;

  closefrom(0);
  prctl(PR_SET_NAME, "signal witness");  // so that `pkill hookline` is still passed on
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigset_t blocked{};
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  for (int number = 0; getppid() == collector && sigwait(&blocked, &number) == 0;)
    times_->at(static_cast<size_t>(number)) = Clock::now();
  _exit(0);
}

SignalWitness::~SignalWitness() {
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

Clock::time_point SignalWitness::last_signalled(int number) const {
  return times_->at(static_cast<size_t>(number));
}

}  // namespace hookline
