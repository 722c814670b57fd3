/* How long a call took.
 *
 * Reading the clock twice costs several times what counting does. So a path earns the right to be
 * timed by the time that its calls take, and one that has spent it is timed at random gaps. A
 * sample stands for the calls in the gap before it, which was chosen without knowing them.
 *
 * Samples would miss the one slow call in a million. So every call also loads the *tick* at its
 * begin and its end. That is a word into which the collector stores the time every 2 ms. A call
 * that sees it change reads the clock after all. It began no earlier than the tick that it saw, nor
 * than the thread's last reading of the clock, so a thread that is busy with calls knows the begin
 * to a microsecond or so. If the call was slow it is recorded, and stands for itself alone. */
#ifndef HKL_DURATIONS_H
#define HKL_DURATIONS_H

#include "clock.h"
#include "paths.h"
#include "tallies.h"

/* A power of two. A path that has had many calls has had thousands of samples, and needs fewer. */
HKL_INLINE uint32_t hkl_longest_gap(const struct hkl_path* path) {
  const uint64_t calls = HKL_CALLS(path)->calls;
  return calls < 1 << 16 ? 128 : calls < 1 << 19 ? 256 : 512;
}

/* Calls of this length are all recorded while the tick is on time, so samples leave them out. */
#define HKL_NOTICED_NS (2 * HOOKLINE_LANE_LATE_NS)

HKL_INLINE bool hkl_is_stamped(const struct hkl_frame* frame) {
  return frame->call.stamp == frame->call.token;
}

/* The calls that have begun since the thread's last reading began before `latest`. One frame among
 * them may look stamped, if a signal has interrupted the shortcut that was filling it. */
HKL_INLINE void hkl_stamp_calls(struct hkl_thread* thread, uint64_t latest) {
  for (struct hkl_frame* frame = thread->top; frame->previous != NULL; frame = frame->previous) {
    if (!hkl_is_stamped(frame)) {
      frame->call.stamp = frame->call.token;
      frame->call.earliest = thread->last_reading;
      frame->call.latest = latest;
    } else if (hkl_is_stamped(frame->previous)) {
      return;
    }
  }
}

HKL_INLINE uint64_t hkl_read_clock_for_calls(struct hkl_thread* thread) {
  const uint64_t now = hkl_now(thread);
  hkl_stamp_calls(thread, now);
  if (HKL_LIKELY(now != HKL_UNTIMED)) thread->last_reading = now;
  return now;
}

/* Without a tick that moves, only timing every call finds the slow ones. */
HKL_INLINE bool hkl_must_time_all(const struct hkl_thread* thread) {
  return hkl_is_raised(HOOKLINE_LANE_TIME_ALL) ||
         (hkl_leases[0] != NULL && hkl_any_lease(HKL_TIMES_ALL)) ||
         hkl_nanoseconds(thread, HKL_PEEK(*hkl_tick), thread->last_reading) > HKL_NOTICED_NS;
}

/* For the call at the top of the stack. Cut paths and shared tallies have all their calls timed. */
HKL_INLINE void hkl_start_timing(struct hkl_thread* thread, struct hkl_call* call) {
  struct hkl_path* path = call->path;
  const uint64_t now = hkl_read_clock_for_calls(thread);
  call->tick = HKL_TIMED;
  call->earliest = now;
  call->weight = path->gap;
  if (path->entry.is_shared) return;
  path->gap = 1;
  if (now == HKL_UNTIMED) {
    path->gap = hkl_longest_gap(path);
  } else if (path->credit_ns == 0 && !hkl_must_time_all(thread) && !hkl_node_of(path)->is_cut) {
    thread->random = thread->random * UINT64_C(6364136223846793005) + 1;
    path->gap += (uint32_t)(thread->random >> 40) & (hkl_longest_gap(path) - 1);
  }
  path->calls_until_timed = (int32_t)path->gap - 1;
}

HKL_INLINE void hkl_give_credit(struct hkl_path* path, uint64_t nanoseconds) {
  const uint64_t credit = hkl_min((uint64_t)path->credit_ns + nanoseconds, INT32_MAX);
  path->credit_ns = (int32_t)(credit - hkl_min(credit, HKL_PRICE_OF_TIMING_NS));
}

/* For a call that was not timed. Returns 0 unless it was slow. */
HKL_COLD uint64_t hkl_duration_by_tick(struct hkl_thread* thread, const struct hkl_call* call,
                                       uint64_t now) {
  const uint64_t earliest = hkl_max(call->earliest, call->tick);
  const uint64_t longest = hkl_nanoseconds(thread, earliest, now);
  if (HKL_LIKELY(longest < HKL_NOTICED_NS)) return 0;
  /* How much later it may have begun. */
  uint64_t doubt = HOOKLINE_LANE_LATE_NS;
  for (size_t index = 0; index < HOOKLINE_LANE_STALLS; ++index) {
    const struct hookline_lane_stall* stall = &thread->header->stalls[index];
    if (HKL_LOAD(stall->tick) == call->tick)
      doubt = hkl_max(doubt, hkl_nanoseconds(thread, earliest, HKL_PEEK(stall->until)));
  }
  doubt = hkl_min(doubt, hkl_nanoseconds(thread, earliest, hkl_min(call->latest, now)));
  if (doubt <= hkl_min(longest, HOOKLINE_LANE_SLOW_NS) / 2) return longest;
  if (longest >= HOOKLINE_LANE_SLOW_NS) HKL_ADD(thread->header->doubtful_calls, 1);
  return longest - doubt >= HKL_NOTICED_NS ? longest - doubt : 0;
}

HKL_COLD void hkl_stream_call(struct hkl_thread* thread, const struct hkl_row* row, uint64_t end,
                              uint64_t nanoseconds) {
  struct hookline_lane_slow_call* ring =
      (struct hookline_lane_slow_call*)(HKL_ADDRESS(thread->header) + HOOKLINE_LANE_CHUNK_BYTES);
  const uint64_t number = HKL_ADD(thread->header->streamed, 1);
  struct hookline_lane_slow_call* place = &ring[(number - 1) % HOOKLINE_LANE_RING_PLACES];
  HKL_POKE(place->number, 0);
  __atomic_thread_fence(__ATOMIC_RELEASE);
  place->row = row->entry.offset;
  place->thread = hkl_own_thread_id();
  place->coroutine = thread->stack->id;
  place->end = end;
  place->duration_ns = nanoseconds;
  HKL_PUBLISH(place->number, number);
}

/* Counts the end of a call, and its time if that is known. `left_at` is 0, or the reading at which
 * its caller ended before it. */
HKL_APART void hkl_finish_call(struct hkl_thread* thread, const struct hkl_call* call,
                               struct hkl_path* caller, uint64_t left_at) {
  struct hkl_path* path = call->path;
  const struct hkl_entry* tally = &path->entry;
  const struct hkl_node* node = hkl_node_of(path);
  struct hookline_lane_calls* calls = HKL_CALLS(path);
  hkl_count(tally, &calls->ended, 1);
  if (call->tick == HKL_PEEK(*hkl_tick) || node == NULL) return;
  const uint64_t now = hkl_read_clock_for_calls(thread);
  if (HKL_UNLIKELY(now == HKL_UNTIMED || call->earliest == HKL_UNTIMED)) return;

  uint64_t nanoseconds = 0;
  if (HKL_LIKELY(call->tick == HKL_TIMED)) {
    nanoseconds = hkl_nanoseconds(thread, call->earliest, now);
    hkl_count(tally, &calls->timed, 1);
    if (!tally->is_shared) hkl_give_credit(path, nanoseconds);
  } else if ((nanoseconds = hkl_duration_by_tick(thread, call, now)) == 0) {
    return;
  }
  const bool is_slow = nanoseconds >= HKL_NOTICED_NS;
  const uint64_t weight = is_slow ? 1 : call->weight;
  /* The calls that were not timed did not read the clock. */
  if (weight != 1) nanoseconds -= hkl_min(nanoseconds, thread->clock.reading_ns);
  uint64_t inside = nanoseconds;
  if (HKL_UNLIKELY(left_at != 0)) {
    inside -= hkl_min(inside, hkl_nanoseconds(thread, left_at, now));
    HKL_ADD(calls->outside_ns, weight * (nanoseconds - inside));
  }
  hkl_count(tally, is_slow ? &calls->slow : &calls->weight, weight);
  hkl_count(tally, is_slow ? &calls->slow_ns : &calls->total_ns, weight * inside);
  if (HKL_UNLIKELY(node->is_cut) && hkl_node_of(caller) != NULL)
    HKL_ADD(HKL_CALLS(caller)->cut_ns, inside);
  hkl_add_to_histogram(thread, hkl_row_of(node), nanoseconds, weight);
  if (HKL_UNLIKELY(nanoseconds > HKL_PEEK(thread->header->shortest_streamed_ns) - 1))
    hkl_stream_call(thread, hkl_row_of(node), now, nanoseconds);
}

#endif
