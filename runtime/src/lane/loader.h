// Lets a hook look at the loaded modules without ever waiting for the dynamic loader.
//
// dl_iterate_phdr takes a lock of the loader's, which keeps modules from being unloaded. A hook
// must not wait for that lock. Its holder may be a thread that a garbage collector has suspended
// until the hook returns, or the very thread that a signal handler with the hook has interrupted.
//
// libc has no call that only tries. But in glibc the lock is an ordinary recursive mutex, which a
// constructor can find: it is the one in the loader's state whose count rises during a walk. A hook
// tries that mutex, and once it has it, its own walks cannot block.
#pragma once

#include <link.h>

#include <cstdint>

namespace hookline::lane {

// For a module's constructor. It makes no system call, and only the first call does anything.
void meet_loader() noexcept;

// Null if the program has a dynamic loader. A static one can be read without any lock.
const dl_phdr_info* static_program() noexcept;

// Whether the address is in the program, or in a library that was loaded before it started.
bool came_with_program(uintptr_t address) noexcept;

// For a hook that may make system calls. Signals wait meanwhile, so that this thread is not
// suspended with the lock either.
class LoaderLock {
 public:
  LoaderLock() noexcept;
  LoaderLock(const LoaderLock&) = delete;
  LoaderLock& operator=(const LoaderLock&) = delete;
  ~LoaderLock();

  // Somebody else has it, so the hook should try again another time.
  [[nodiscard]] bool is_busy() const { return is_known() && !is_held_; }

  // If it is not, as under another libc, a hook must not walk the modules at all.
  static bool is_known() noexcept;

 private:
  uint64_t programs_signal_mask_ = 0;
  bool is_held_ = false;
};

}  // namespace hookline::lane
