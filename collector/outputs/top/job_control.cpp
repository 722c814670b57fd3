#include "outputs/top/job_control.h"

#include "base/error.h"

namespace hookline::top {
namespace {

// Around each refresh, ncurses would set SIGTSTP to be ignored, and that discards one that is
// pending. It leaves a signal alone that has a handler.
void keep_from_ncurses() {
  static_cast<void>(std::signal(SIGTSTP, [](int) {}));
}

struct Awakening {
  bool was_continued = false;
  bool must_end = false;
};

// The kernel does not stop a job that has no shell.
Awakening sleep_on(int number, Signals& signals) {
  static_cast<void>(std::signal(number, SIG_DFL));
  stop_by(number, [] {});
  keep_from_ncurses();

  Awakening awakening;
  while (const auto signal = signals.next()) {
    awakening.was_continued = awakening.was_continued || signal->ssi_signo == SIGCONT;
    awakening.must_end = awakening.must_end || ends_the_program(*signal);
  }
  return awakening;
}

}  // namespace

Signals take_signals() {
  keep_from_ncurses();
  // The child that closes slow links would be a zombie after each stop.
  static_cast<void>(std::signal(SIGCHLD, SIG_IGN));
  return Signals{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGWINCH};
}

bool ends_the_program(const signalfd_siginfo& signal) {
  const auto number = static_cast<int>(signal.ssi_signo);
  return number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM;
}

bool is_in_background() {
  const pid_t foreground = tcgetpgrp(STDOUT_FILENO);
  return foreground >= 0 && foreground != getpgrp();
}

bool stop_until_continued(Signals& signals) { return !sleep_on(SIGTSTP, signals).must_end; }

bool stop_until_foreground(Signals& signals) {
  while (is_in_background()) {
    const auto [was_continued, must_end] = sleep_on(SIGTTOU, signals);
    if (must_end) return false;
    if (!was_continued)
      throw Error{"cannot draw from the background; send the output to a file or a pipe"};
  }
  return true;
}

}  // namespace hookline::top
