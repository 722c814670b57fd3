/* What collectors tell the lane outside its file: semaphores, and under `hookline run`, leases. */
#ifndef HKL_CONTROLS_H
#define HKL_CONTROLS_H

#include <hookline/detail/preprocessor.h>

#include "base.h"

/* A bridge defines it (for_bridges.h). It is not constant, or GCC would take this value for final.
 */
extern HKL_IN_MODULE __attribute__((weak)) char hookline_runtime_name[24];
char hookline_runtime_name[24];

HKL_IN_MODULE void hookline_lane_wanted(void);
HKL_IN_MODULE void hookline_lane_made(void);
extern HKL_IN_MODULE uint16_t hookline_lane_semaphores[HOOKLINE_LANE_CONTROLS];

/* They lie among the hooks' sites and gates, which have pages of their own. They have no USDT note,
 * so that a tracer that takes every probe cannot make the offer. */
/* clang-format off */
#define HKL_ASM_FUNCTION(name, code)                                          \
  ".balign 16\n.globl " name "\n.hidden " name "\n.type " name ",%function\n" \
  name ":\n" code ".size " name ", . - " name "\n"

__asm__(".pushsection hookline_sites,\"ax\",%progbits\n"
        HKL_ASM_FUNCTION("hookline_lane_wanted", "nop\nret\n")
        HKL_ASM_FUNCTION("hookline_lane_made", "nop\nret\n")
        HKL_ASM_FUNCTION("hookline_lane_offered", "nop\nret\n")
        HKL_ASM_FUNCTION("hookline_lane_times_all", "nop\nret\n")
        ".popsection\n"
        ".pushsection .probes,\"aw\",%progbits\n"
        ".balign 8\n"
        ".globl hookline_lane_semaphores\n"
        ".hidden hookline_lane_semaphores\n"
        "hookline_lane_semaphores: .quad 0\n"
        ".popsection\n"
        ".pushsection .note.hookline.lane,\"\",%note\n"
        ".balign 4\n"
        ".long 9, 64, " HOOKLINE_PP_TEXT(HOOKLINE_LANE_VERSION) "\n"
        ".asciz \"" HOOKLINE_NOTE_OWNER "\"\n"
        ".balign 4\n"
        ".8byte hookline_lane_wanted, hookline_lane_semaphores\n"
        ".8byte hookline_lane_made, hookline_lane_semaphores + 2\n"
        ".8byte hookline_lane_offered, hookline_lane_semaphores + 4\n"
        ".8byte hookline_lane_times_all, hookline_lane_semaphores + 6\n"
        ".popsection");
/* clang-format on */

HKL_INLINE bool hkl_is_raised(enum hookline_lane_control_kind control) {
  return HKL_PEEK(hookline_lane_semaphores[control]) != 0;
}

/* Those of the collectors that started this process, and then a null. They outlive a fork. */
static const struct hookline_lane_lease* hkl_leases[HOOKLINE_LANE_MAX_COLLECTORS + 1];

HKL_INLINE bool hkl_is_held(const struct hookline_lane_lease* lease) {
  return (HKL_PEEK(lease->holder) & HOOKLINE_LANE_HOLDER_MASK) != 0;
}

HKL_INLINE bool hkl_are_all_leases_held(void) {
  for (const struct hookline_lane_lease** at = hkl_leases; *at != NULL; ++at) {
    if (!hkl_is_held(*at)) return false;
  }
  return true;
}

enum { HKL_UNDER_RUN = 1, HKL_TIMES_ALL = 2, HKL_TURNS_HOOKS_ON = 4 };

/* Whether a lease that is still held says that. */
static bool hkl_any_lease(unsigned wanted) {
  for (const struct hookline_lane_lease** at = hkl_leases; *at != NULL; ++at) {
    const struct hookline_lane_lease* lease = *at;
    const unsigned says =
        (unsigned)(HKL_UNDER_RUN | (lease->time_all != 0 ? HKL_TIMES_ALL : 0) |
                   (lease->all_but_hot != 0 || lease->globs[0] != 0 ? HKL_TURNS_HOOKS_ON : 0));
    if ((says & wanted) != 0 && hkl_is_held(lease)) return true;
  }
  return false;
}

#endif
