// Stopping and going on under a shell. The stop signals are blocked and come as messages, because
// a stopped collector cannot govern: its probes must go first.
#pragma once

#include "base/signals.h"

namespace hookline::top {

// Call it before any thread is started.
Signals take_signals();

bool ends_the_program(const signalfd_siginfo& signal);

// Whether standard output is the controlling terminal, and another job has it.
bool is_in_background();

// Each returns false if a signal to end has come meanwhile. The second throws Error if no shell
// will ever bring the job to the foreground.
bool stop_until_continued(Signals& signals);
bool stop_until_foreground(Signals& signals);

}  // namespace hookline::top
