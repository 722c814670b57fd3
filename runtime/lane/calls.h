/* Begins and ends the calls of vm::method, for a thread in an update. */
#ifndef HKL_CALLS_H
#define HKL_CALLS_H

#include "stacks.h"

/* The stack must have a frame for it. */
HKL_APART uint64_t hkl_push_call(struct hkl_thread* thread, struct hkl_path* path) {
  struct hkl_frame* frame = thread->top = thread->top->next;
  frame->call.path = path;
  frame->call.counters = HKL_CALLS(path);
  frame->call.token += HKL_TOKEN_STEP;
  if (path->calls_until_timed > 0) {
    --path->calls_until_timed;
    frame->call.tick = HKL_PEEK(*hkl_tick);
  } else {
    hkl_start_timing(thread, &frame->call);
  }
  return frame->call.token;
}

HKL_INLINE uint64_t hkl_begin_call(struct hkl_thread* thread, const uint64_t* words,
                                   const struct hookline_record* record) {
  struct hkl_frame* top = thread->top;
  struct hkl_path* path = hkl_find_in_chain(
      hkl_bucket_for(top->call.path, hkl_hash_of_name(words[0]))->first, words[0]);
  if (HKL_UNLIKELY(path == NULL) && (path = hkl_path_for(thread, words, record)) == NULL)
    return hkl_refuse(record);
  const bool has_frame = HKL_LIKELY(top->next != NULL) || hkl_add_frame(thread) != NULL;
  /* While the lane waits to grow, a trap can time the call. */
  if (!has_frame && top->depth < HKL_MAX_DEPTH && hkl_can_trap(record)) return hkl_refuse(record);
  hkl_count(&path->entry, &HKL_CALLS(path)->calls, 1);
  if (!has_frame) {
    HKL_ADD(HKL_CALLS(path)->dropped, 1);
    return hkl_dropped_token();
  }
  if (HKL_UNLIKELY(hkl_node_of(path)->is_repeat))
    top->next->below_repeats = hkl_is_repeat(top) ? top->below_repeats : top;
  return hkl_push_call(thread, path);
}

HKL_INLINE void hkl_end_innermost(struct hkl_thread* thread) {
  struct hkl_frame* frame = thread->top;
  hkl_finish_call(thread, &frame->call, frame->previous->call.path, 0);
  thread->top = frame->previous;
  if (HKL_UNLIKELY(frame->depth > HOOKLINE_LANE_MAX_PATH_DEPTH)) hkl_trim_above(thread->top);
}

/* A call that outlives its caller was left by longjmp, or is that of a coroutine that does not tell
 * its switches, and may yet end. */
struct hkl_parked {
  struct hkl_call call;
  uint64_t left_at;
};

#define HKL_PARKING_BITS 10
#define HKL_PARKING_TRIES 8U

/* The place that has `wanted` for its token. Failing that, any in which the token may lie. */
HKL_COLD struct hkl_parked* hkl_parking_place(struct hkl_thread* thread, uint64_t token,
                                              uint64_t wanted) {
  const uint64_t hash = hkl_mix(HKL_GOLDEN, token);
  struct hkl_parked* first = &thread->parked[hash % ((1 << HKL_PARKING_BITS) - HKL_PARKING_TRIES)];
  for (size_t index = 0; index < HKL_PARKING_TRIES; ++index) {
    if (first[index].call.token == wanted) return &first[index];
  }
  return &first[(hash >> 32) % HKL_PARKING_TRIES];
}

HKL_COLD void hkl_park_calls_above(struct hkl_thread* thread, const struct hkl_frame* frame) {
  if (thread->top == frame) return;
  if (thread->parked == NULL)
    thread->parked = (struct hkl_parked*)hkl_take_cell(
        HKL_FRAME, sizeof(struct hkl_parked) << HKL_PARKING_BITS, NULL);
  const uint64_t now = hkl_read_clock_for_calls(thread);
  for (; thread->top != frame; thread->top = thread->top->previous) {
    if (thread->parked == NULL) continue;
    struct hkl_parked* place = hkl_parking_place(thread, thread->top->call.token, 0);
    place->call = thread->top->call;
    place->left_at = now;
  }
}

/* The call may be on another stack, if the lane was not told of a switch, or the runtime is doing
 * away with a coroutine. Then this thread goes there for the moment. */
HKL_COLD void hkl_end_out_of_order(struct hkl_thread* thread, uint64_t token) {
  const struct hkl_frame* frame = (const struct hkl_frame*)hkl_cell_of(token);
  const bool is_known = frame != NULL && HKL_PEEK(frame->call.token) == token;
  const uint64_t own_id = thread->stack->id;
  const uint64_t id = is_known ? HKL_PEEK(HKL_PEEK(frame->stack)->id) : own_id;
  struct hkl_parked* parked =
      thread->parked != NULL ? hkl_parking_place(thread, token, token) : NULL;
  /* Serial numbers wrap round, so a call that was left long ago may have the token of an open one.
   */
  const bool is_open =
      is_known && frame->stack == thread->stack && frame->depth <= thread->top->depth;
  if (!is_open && parked != NULL && parked->call.token == token) {
    hkl_finish_call(thread, &parked->call, &thread->root, parked->left_at);
    parked->call.token = 0;
    return;
  }
  if (id != own_id) hkl_switch_stack(thread, id);
  /* The end of a call that has lost its place is no second loss. */
  if (frame == NULL || (is_known && frame->stack != thread->stack)) {
    HKL_ADD(thread->header->ends_without_begin, 1);
  } else if (is_known && frame->call.token == token && frame->depth <= thread->top->depth) {
    hkl_park_calls_above(thread, frame);
    hkl_end_innermost(thread);
  }
  if (id != own_id) hkl_switch_stack(thread, own_id);
}

HKL_INLINE void hkl_end_call(struct hkl_thread* thread, uint64_t token) {
  if (HKL_LIKELY(thread->top->call.token == token)) {
    hkl_end_innermost(thread);
  } else {
    hkl_end_out_of_order(thread, token);
  }
}

#endif
