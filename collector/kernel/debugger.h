#pragma once

namespace hookline {

// Whether a debugger is attached to the process, and so may have breakpoints in it. It allocates
// nothing and takes no lock, so the watchdog can call it.
bool has_debugger(int pid);

}  // namespace hookline
