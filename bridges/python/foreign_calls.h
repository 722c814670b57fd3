// Keeps the bridge out of the way of a program that calls libc itself, through ctypes or cffi.
//
// - The kernel lets only a process with one thread enter some namespaces, so the watcher steps
//   aside for `unshare` and `setns`. That goes for the functions of `os` too.
// - Capabilities and Landlock belong to a thread. The watcher steps aside while they change, so
//   that its successor inherits them.
// - Seccomp may kill the process for the watcher's system calls, so the watcher ends for good.
// - An address of `prctl` or `syscall` that was looked up before the lane opened is led to the
//   lane's stand-in, which must see a request that takes the clock away.
#pragma once

namespace hookline::python {

// Call it again once _ctypes or _cffi_backend is loaded.
void guard_foreign_calls();

}  // namespace hookline::python
