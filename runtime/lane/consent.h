/* Asks a collector whether this thread may make system calls, without making one.
 *
 * A seccomp filter may kill a thread for any system call, even one that asks about filters. But a
 * collector can read the filters in /proc. So the thread writes a question into the lane's header,
 * runs the site that wakes the collector, and spins until the answer comes. It runs none of the
 * program's code meanwhile, so it cannot have confined itself since the collector looked. */
#ifndef HKL_CONSENT_H
#define HKL_CONSENT_H

#include "controls.h"
#include "state.h"

enum hkl_answer { HKL_YES, HKL_NO, HKL_NO_ANSWER };

HKL_COLD bool hkl_has_collector(void) {
  return hkl_is_raised(HOOKLINE_LANE_MADE) || hkl_any_lease(HKL_UNDER_RUN);
}

/* How many times a thread may go round a short loop while it waits for the lane. Rounds and not
 * time, because the thread may have no clock. `run` may have no traps to fall back on, so it is
 * worth about a second. Any other collector gets a few milliseconds. */
HKL_COLD uint32_t hkl_rounds_of_patience(void) {
  return hkl_any_lease(HKL_UNDER_RUN) ? 400000000 : 4000000;
}

/* Another thread takes the question's place only if very many are asking at once. */
HKL_COLD enum hkl_answer hkl_await_answer(struct hookline_lane_header* header, uint64_t topic) {
  enum { rounds_between_checks = 1 << 20 };
  struct hookline_lane_question* place = NULL;
  uint64_t asked = 0;
  for (uint32_t left = hkl_rounds_of_patience(); left != 0; --left) {
    if (place != NULL) {
      const uint64_t answer = HKL_PEEK(place->answer);
      if ((answer & ~HOOKLINE_LANE_YES) == asked) return answer != asked ? HKL_YES : HKL_NO;
    }
    if (!hkl_has_collector()) break;
    if (place != NULL && (HKL_PEEK(place->asked) == asked || left % rounds_between_checks != 0))
      continue;
    const uint64_t serial = HKL_ADD(hkl_memory->questions_asked, 1);
    asked = (serial << 32 | topic | hkl_own_thread_id()) & ~HOOKLINE_LANE_YES;
    place = &header->questions[serial % HOOKLINE_LANE_QUESTIONS];
    (void)HKL_EXCHANGE(place->asked, asked);
    hookline_lane_made();
  }
  return HKL_NO_ANSWER;
}

/* Once a question has gone unanswered, nobody waits again until a collector has shown some life. */
HKL_COLD enum hkl_answer hkl_ask_collector(uint64_t topic) {
  struct hkl_arena* memory = hkl_memory;
  const uint64_t signs_of_life = HKL_PEEK(memory->header->answer_rounds) + 1;
  if (!hkl_has_collector() || HKL_PEEK(memory->silent_since) == signs_of_life) return HKL_NO_ANSWER;
  if (HKL_PEEK(memory->questions_to_skip) > 0) {
    HKL_SUBTRACT(memory->questions_to_skip, 1);
    return HKL_NO_ANSWER;
  }
  const enum hkl_answer answer = hkl_await_answer(memory->header, topic);
  if (answer != HKL_NO_ANSWER) return answer;
  HKL_POKE(memory->silent_since, signs_of_life);
  /* A collector that is always just too late must not keep the program waiting for ever. */
  if (!hkl_any_lease(HKL_UNDER_RUN))
    HKL_POKE(memory->questions_to_skip, 32 << hkl_min(HKL_ADD(memory->late_answers, 1), 21));
  return answer;
}

#endif
