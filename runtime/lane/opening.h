/* Opens a lane in a process that is already running, and whose events trap. */
#ifndef HKL_OPENING_H
#define HKL_OPENING_H

#include "mappings.h"

static uint64_t hkl_events_refused;
static bool hkl_has_had_call;
static bool hkl_is_asking;

/* An offer has two halves, and the collector looks at the thread's filters between them. A thread
 * asks only while there is neither, so it cannot have entered a sandbox since that look, even if
 * this is the late answer to an earlier request. The wait is in rounds and not time, because strict
 * seccomp takes the clock away. */
HKL_COLD bool hkl_awaits_halves_of_offer(uint16_t halves) {
  enum { rounds_of_a_few_ms = 8000000 };
  for (int round = 0; round < rounds_of_a_few_ms; ++round) {
    if (HKL_PEEK(hookline_lane_semaphores[HOOKLINE_LANE_OFFER]) >= halves) return true;
  }
  return false;
}

HKL_COLD void hkl_await_collector(const struct hookline_lane_header* header) {
  for (uint32_t left = 16000000; left != 0 && HKL_PEEK(header->state) != HOOKLINE_LANE_COUNTING;)
    --left;
}

HKL_COLD bool hkl_open_by_hook(void) {
  const int saved_errno = errno;
  const bool is_open = hkl_open_file(HKL_BY_HOOK) >= 0;
  errno = saved_errno;
  return is_open;
}

/* A process that is refused may go on for ever, so it asks ever more rarely. The first call asks at
 * once, because a call that traps is not seen as the caller of those that the lane counts. */
HKL_COLD void hkl_ask_for_lane(bool is_call) {
  enum { first = 256, rarest = 65536 };
  const uint64_t refused = HKL_ADD(hkl_events_refused, 1);
  const bool is_due = (is_call && !HKL_EXCHANGE(hkl_has_had_call, true)) ||
                      (refused < rarest ? refused >= first && (refused & (refused - 1)) == 0
                                        : refused % rarest == 0);
  const struct hkl_arena* memory = HKL_LOAD(hkl_memory);
  if (!is_due || (memory != NULL && HKL_PEEK(memory->was_tried)) ||
      hkl_is_raised(HOOKLINE_LANE_OFFER) || HKL_EXCHANGE(hkl_is_asking, true))
    return;
  hookline_lane_wanted();
  if (hkl_awaits_halves_of_offer(1) && hkl_awaits_halves_of_offer(2)) {
    hkl_forget_threads_of_parent();
    struct hkl_visitors* visit = hkl_begin_visit();
    const bool is_open = hkl_with_loaders_lock(hkl_open_by_hook);
    hkl_end_visit(visit);
    if (is_open) {
      HKL_POKE(hkl_events_refused, 0); /* for a child */
      HKL_POKE(hkl_has_had_call, false);
      hookline_lane_made();
      if (is_call) hkl_await_collector(hkl_memory->header);
    }
  }
  HKL_PUBLISH(hkl_is_asking, false);
}

#endif
