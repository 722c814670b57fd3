// The kernel lets only a process with one thread enter some namespaces, so the watcher steps
// aside for `unshare` and `setns`, whether they are called through `os` or through ctypes.
#pragma once

namespace hookline::python {

// Call it again once ctypes is loaded.
void guard_namespace_calls();

}  // namespace hookline::python
