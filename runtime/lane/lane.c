/* The fast lane: hooks count into shared memory, where a collector reads them.
 *
 * An event that the lane does not take traps at its twin site instead, so the lane may refuse one
 * at any time. That is how it starts:
 *
 *   events trap  -- wanted -->  the collector sees that the thread has no seccomp filter
 *   a file opens <-- offer ---  and says so, while the thread waits for a moment
 *   events trap  -- made ---->  it maps the file, so that a crash can lose nothing
 *   events count <-- counting
 *
 * Under `hookline run` a process hands its file over before its own code runs (launcher.h).
 *
 * Counting makes no system call, takes no lock and does not call malloc, so a hook may fire in a
 * signal handler or a sandbox. Only growing needs the kernel (space.h), and a thread first gets a
 * collector's consent for that (consent.h). The clock is read only while the process is known to
 * allow it (confinement.h). Nothing that is read from the file is used as an address.
 *
 * Each copy of this code has a lane of its own, and needs nothing but libc. Its parts are headers
 * with static functions, so that they can become one file. */
#include <hookline/detail/platform.h>
#include <hookline/names.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "interning.h"

#if HOOKLINE_ACTIVE
#include "copies.h"
#include "entrances.h"
#elif defined(__ELF__)
void hookline_lane_connect(const struct hookline_module* hooks) { (void)hooks; }
#endif

void hookline_retire(const char* name) {
  void* to_free = NULL;
  if (name == NULL || hkl_release_name(name, &to_free)) return;
#if HOOKLINE_ACTIVE
  hkl_retire_everywhere(name, &to_free);
#endif
  free(to_free);
}

#ifdef __cplusplus
}
#endif
