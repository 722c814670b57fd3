// Passes a signal on to the command if it was aimed at the collector alone.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <memory>

#include "base/signals.h"

namespace hookline {

struct SignalRelay {
  int command;
  std::function<bool(int pid)> is_descendant;

  // When another process last sent that signal to the command.
  std::function<Clock::time_point(int number)> last_signalled;

  void pass_on(Signals& signals) const;
};

// Without BPF, nobody can see the command's signals. This is an idle process beside it: what it is
// sent has been sent to the whole group.
class SignalWitness {
 public:
  // The signals must be blocked already. Throws Error.
  SignalWitness();
  SignalWitness(const SignalWitness&) = delete;
  SignalWitness& operator=(const SignalWitness&) = delete;
  ~SignalWitness();

  [[nodiscard]] Clock::time_point last_signalled(int number) const;

 private:
  using Times = std::array<std::atomic<Clock::time_point>, NSIG>;

  std::shared_ptr<Times> times_;
  int pid_;
};

}  // namespace hookline
