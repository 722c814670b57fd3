#include "launch/signal_relay.h"

#include <thread>

namespace hookline {
namespace {

// A supervisor may signal each process in turn, so the command's own copy gets a moment to arrive.
bool command_has_it_too(int number, const SignalRelay& relay) {
  using namespace std::chrono_literals;
  if (!relay.last_signalled) return false;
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

}  // namespace hookline
