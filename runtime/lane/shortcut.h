/* The way by which nearly every call of vm::method is counted: one function for its begin, and one
 * for its end. Each instruction here is paid on every call.
 *
 * It takes no lock and marks nothing as busy. A signal handler may make calls of its own between
 * any two of its instructions, so it claims a frame before it fills it, and counts an end before it
 * lets the frame go. Whatever is out of the ordinary goes to `in_full`, which is the hook's usual
 * way.
 *
 * The time goes on the chain of loads that leads to a counter, more than on the number of
 * instructions. That is why a bucket and a frame each repeat the address of the path's record. */
#ifndef HKL_SHORTCUT_H
#define HKL_SHORTCUT_H

#include "calls.h"
#include "thread.h"

/* The bits of a gate that tracers and listeners raise. As a variable that the compiler cannot see
 * through, it takes one instruction to test and not three. */
extern HKL_IN_MODULE __attribute__((weak)) uint64_t hookline_lane_others;
uint64_t hookline_lane_others = 0xffff | (uint64_t)HOOKLINE_GATE_LISTENED << 32;

/* This is also when the lane looks at its leases. If one has lapsed, the path loses its name, so
 * that its next call goes the usual way, which can turn the hook off. */
HKL_APART uint64_t hkl_begin_timed(struct hkl_path* path) {
  if (HKL_UNLIKELY(!hkl_are_all_leases_held())) HKL_POKE(path->name, HKL_NO_NAME);
  struct hkl_thread* thread = hkl_enter_update();
  ++HKL_CALLS(path)->calls;
  const uint64_t token = hkl_push_call(thread, path);
  hkl_end_update(thread);
  return token;
}

HKL_APART void hkl_end_timed(void) {
  struct hkl_thread* thread = hkl_enter_update();
  hkl_end_innermost(thread);
  hkl_end_update(thread);
}

static uint64_t hkl_begin_at_once(uint64_t name, uint64_t gate, uint64_t (*in_full)(uint64_t)) {
  const struct hkl_frame* top = hkl_top;
  struct hkl_frame* frame = top->next;
  if (HKL_UNLIKELY((gate & hookline_lane_others) != 0)) return in_full(name);
  if (HKL_UNLIKELY(frame == NULL)) return in_full(name);
  const struct hkl_bucket* bucket = hkl_bucket_for(top->call.path, hkl_hash_of_name(name));
  struct hkl_path* path = bucket->first;
  HKL_SIGNAL_FENCE();
  struct hookline_lane_calls* counters = bucket->counters;
  if (HKL_UNLIKELY(path->name != name)) {
    if ((path = hkl_find_in_chain(path, name)) == NULL) return in_full(name);
    counters = HKL_CALLS(path);
  }
  if (HKL_UNLIKELY(--path->calls_until_timed < 0)) return hkl_begin_timed(path);
  hkl_top = frame;
  HKL_SIGNAL_FENCE();
  frame->call.path = path;
  frame->call.tick = HKL_PEEK(*hkl_tick);
  frame->call.counters = counters;
  const uint64_t token = frame->call.token += HKL_TOKEN_STEP;
  HKL_SIGNAL_FENCE();
  ++counters->calls;
  return token;
}

/* The token of a call that somebody else wants too has other bits than its frame's. */
static void hkl_end_at_once(uint64_t token, void (*in_full)(uint64_t)) {
  const struct hkl_frame* frame = hkl_top;
  if (HKL_UNLIKELY(frame->call.token != token)) {
    in_full(token);
  } else if (HKL_UNLIKELY(frame->call.tick != *hkl_tick)) {
    hkl_end_timed();
  } else {
    ++frame->call.counters->ended;
    HKL_SIGNAL_FENCE();
    hkl_top = frame->previous;
  }
}

#endif
