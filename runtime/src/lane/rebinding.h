// Leads every later call of a libc function to a stand-in, in a process that is already running.
//
// A module calls such a function through a pointer that the dynamic loader has filled in. So two
// things are changed: the function's entry in the dynamic symbol table, from which the loader and
// dlsym fill pointers from now on, and each pointer that the loader has filled so far. Each change
// is one atomic store, and no code is rewritten, so other threads may run meanwhile. The stand-in
// passes calls on to whatever had the name before: libc, a preloaded library, an audit library such
// as that of `hookline run`, or the stand-in of another copy of the runtime.
//
// It cannot reach a copy of the function's address that the program has already made for itself.
// unseen_requests.h looks for signs of those.
#pragma once

#include <cstdint>

namespace hookline::lane {

// A hook may fire anywhere, even in a signal handler, so it must not call dlsym.
enum class Caller { constructor, hook };

// `next` gets the address of the function, before anything can call the stand-in. Returns false if
// a change was refused or is not safe, or if the stand-in could be unloaded. A hook must hold a
// LoaderLock (loader.h).
bool rebind(const char* name, uintptr_t stand_in, uintptr_t& next, Caller caller) noexcept;

// Says that the loader has been told never to unload this copy of the runtime library.
void note_pinned() noexcept;

}  // namespace hookline::lane
