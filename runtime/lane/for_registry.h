/* What the lane offers to the registry, which exports the first two under other names. */
#ifndef HKL_FOR_REGISTRY_H
#define HKL_FOR_REGISTRY_H

#include <hookline/layout.h>

#ifdef __ELF__
#pragma GCC visibility push(hidden)
#endif
#ifdef __cplusplus
extern "C" {
#endif

/* Points the hooks of a module that has just been loaded at this copy's lane. */
void hookline_lane_connect(const struct hookline_module* hooks);

const char* hookline_lane_intern(const char* text, size_t size);

/* For a constructor of a copy that may come to intern.
 *
 * It registers one fork handler, for the child alone. A copy may be unloaded while another thread
 * forks. glibc would then run a handler for the parent in code that is gone, and 2.36 aborts if two
 * handlers go at once. */
void hookline_lane_expect_forks(void);

#ifdef __cplusplus
}
#endif
#ifdef __ELF__
#pragma GCC visibility pop
#endif

#endif
