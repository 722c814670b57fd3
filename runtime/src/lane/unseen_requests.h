// Judges from a process's code whether it may ask for confinement in a way that no stand-in sees
// (confinement.h). Such a process gets no clock. A false alarm costs durations, and a miss may cost
// the process its life, so doubt counts as a yes.
//
// There are three such ways:
//
// - A static program calls prctl or syscall directly.
// - Inline assembly makes the system call. Its number is then a constant shortly before a system
//   call instruction. Only the program and the modules with hooks are searched for that.
// - A module has saved the address of prctl or syscall before the lane opened. The copy could be
//   anywhere, even in a register, so the search is for where it would have come from: a relocation
//   that is not only called, the function's name beside dlsym, or a foreign function interface.
//   Many libraries keep the address of syscall for the sake of futex, and many have such a name in
//   a message. So those count only in a module whose code also has the arguments of a request.
//
// What stays hidden is a request whose numbers, or a lookup whose name, the program works out as it
// runs.
#pragma once

#include "../modules.h"
#include "rebinding.h"

namespace hookline::lane {

// They are writable, which keeps them out of the search for those very names.
extern char prctl_name[];
extern char syscall_name[];

// These two are for the thread that opens a lane, and make system calls.
bool may_static_program_request(const impl::LoadedObject& program) noexcept;
bool may_any_module_request_unseen(Caller caller) noexcept;

// For a module that has just been loaded. It makes no system call.
bool requests_without_libc(const impl::LoadedObject& object) noexcept;

}  // namespace hookline::lane
