// The thread that notices a tracer. A gate opens with no word to the process, and the interpreter
// has no place to test it that is both free and certain to run; a timer's signal would interrupt
// the program. So one thread sleeps, with every signal blocked, and takes the GIL only when the
// gate has changed. It is absent whenever the program needs to be alone.
#pragma once

namespace hookline::python {

// For each new interpreter that is to have one. Returns false with an exception set.
bool allow_watcher();
bool watcher_is_allowed();

// Does nothing if it is not allowed, is paused, or is not needed because calls are being counted.
void start_watcher();

// These two let go of the GIL, and return once the kernel no longer knows the thread.
void forbid_watcher();
void pause_watcher();

void resume_watcher();

}  // namespace hookline::python
