// Passes a signal on to the command if it was aimed at the collector alone.
#pragma once

#include <functional>

#include "base/signals.h"

namespace hookline {

struct SignalRelay {
  int command;
  std::function<bool(int pid)> is_descendant;

  // When another process last sent that signal to the command, if that can be known.
  std::function<Clock::time_point(int number)> last_signalled{};

  void pass_on(Signals& signals) const;
};

}  // namespace hookline
