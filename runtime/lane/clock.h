/* Reads the time, on a thread that may (confinement.h). */
#ifndef HKL_CLOCK_H
#define HKL_CLOCK_H

#include "confinement.h"
#include "state.h"

/* In place of a reading or a duration. */
#define HKL_UNTIMED (UINT64_C(1) << 63)

HKL_INLINE bool hkl_has_lost_clock(const struct hkl_thread* thread) {
  return thread->clock.ns_per_cycle != 0 ? HKL_PEEK(hkl_counter_bans) != 0 : hkl_may_be_confined();
}

/* clock_gettime may read the cycle counter, or it may be a real system call. */
HKL_APART uint64_t hkl_now_without_counter(const struct hkl_thread* thread) {
  if (thread->has_clock && thread->clock.ns_per_cycle == 0) {
    struct hkl_timespec now = {0, 0};
    struct hkl_visitors* visit = hkl_begin_visit();
    const bool is_read =
        !hkl_may_be_confined() && hkl_clock_gettime(HKL_CLOCK_MONOTONIC, &now) == 0;
    hkl_end_visit(visit);
    if (is_read) return (uint64_t)(now.seconds * 1000000000 + now.nanoseconds);
  }
  HKL_ADD(thread->header->clock_denied, 1);
  return HKL_UNTIMED;
}

HKL_INLINE uint64_t hkl_now(const struct hkl_thread* thread) {
  return HKL_LIKELY((thread->lacks_counter | HKL_PEEK(hkl_counter_bans)) == 0)
             ? hookline_lane_read_cycles()
             : hkl_now_without_counter(thread);
}

/* Between two readings, and 0 if they are the wrong way round. */
HKL_INLINE uint64_t hkl_nanoseconds(const struct hkl_thread* thread, uint64_t from,
                                    uint64_t until) {
  const uint64_t scale = thread->clock.ns_per_cycle;
  if (HKL_UNLIKELY(until < from)) return 0;
  return scale != 0 ? (uint64_t)((hkl_uint128)(until - from) * scale >> 32) : until - from;
}

#endif
