/* Counts and times every hook but vm::method. Its spans may end in any order, and all are timed. */
#ifndef HKL_EVENTS_H
#define HKL_EVENTS_H

#include "clock.h"
#include "tallies.h"

#define HKL_MAX_OPEN_SPANS 16384U /* of one hook, that one thread has begun */

/* The places that one thread has for the open spans of one hook, which is its scope. */
struct hkl_spans {
  struct hkl_entry entry;
  struct hkl_thread* thread;
  struct hkl_span* unused;
  struct hkl_span* returned; /* by other threads, which have ended them */
  struct hkl_span* newest;   /* of a ring of all */
  uint32_t count;
};

/* The begin's amounts follow, where the end's labels will move them to another row. */
struct hkl_span {
  uint64_t token; /* the next one, while it is not open */
  struct hkl_spans* home;
  struct hkl_row* row;
  uint64_t start;
  struct hkl_span* next_unused;
  struct hkl_span* next_in_ring;
};

HKL_INLINE uint64_t* hkl_amounts_of(struct hkl_span* span) { return (uint64_t*)(void*)(span + 1); }

HKL_INLINE struct hkl_entry* hkl_totals_of(struct hkl_thread* thread, const struct hkl_hook* hook,
                                           const struct hkl_row* row) {
  return hkl_tally(thread, row, HOOKLINE_LANE_TOTALS, 0,
                   sizeof(struct hookline_lane_totals) + hook->sums * sizeof(uint64_t));
}

#define HKL_TOTALS(tally) ((struct hookline_lane_totals*)(tally)->record)
#define HKL_SUMS(tally) ((uint64_t*)(void*)(HKL_TOTALS(tally) + 1))

/* When all are in use, the oldest is most likely one that will never end. */
HKL_COLD struct hkl_span* hkl_make_span(struct hkl_thread* thread, const struct hkl_hook* hook,
                                        struct hkl_spans* spans) {
  const enum hkl_need need =
      spans != NULL ? (hkl_is_hot(hook) ? HKL_FRAME : HKL_THREAD) : HKL_THREAD;
  if (spans == NULL) {
    spans = (struct hkl_spans*)hkl_take_cell(need, sizeof *spans, NULL);
    if (spans == NULL) return NULL;
    spans->entry.scope = hook;
    spans->thread = thread;
    hkl_insert(thread, &spans->entry);
  }
  struct hkl_span* span = HKL_EXCHANGE(spans->returned, (struct hkl_span*)NULL);
  if (span != NULL) {
    spans->unused = span->next_unused;
    return span;
  }
  uint64_t token = 0;
  if (spans->count < HKL_MAX_OPEN_SPANS)
    span = (struct hkl_span*)hkl_take_cell(need, sizeof *span + hook->sums * sizeof token, &token);
  if (span != NULL) {
    span->token = token;
    span->home = spans;
    span->next_in_ring = spans->count++ == 0 ? span : spans->newest->next_in_ring;
    if (spans->newest != NULL) spans->newest->next_in_ring = span;
    return spans->newest = span;
  }
  if (spans->newest == NULL) return NULL;
  span = spans->newest = spans->newest->next_in_ring;
  /* Another thread may be ending it just now. */
  token = HKL_PEEK(span->token);
  return token / HKL_TOKEN_STEP % 2 != 0 && HKL_REPLACE(span->token, token, token + HKL_TOKEN_STEP)
             ? span
             : NULL;
}

/* The serial number in a span's token is odd while the span is open. */
HKL_INLINE uint64_t hkl_begin_span(struct hkl_thread* thread, const struct hkl_hook* hook,
                                   struct hkl_row* row, const uint64_t* words) {
  struct hkl_spans* spans = (struct hkl_spans*)hkl_find_own(thread, hook, 0);
  struct hkl_span* span = spans != NULL ? spans->unused : NULL;
  if (HKL_LIKELY(span != NULL)) {
    spans->unused = span->next_unused;
  } else if ((span = hkl_make_span(thread, hook, spans)) == NULL) {
    return hkl_dropped_token();
  }
  HKL_FOR_EACH_FIELD(field, hook->fields[HOOKLINE_PART_MAIN][HKL_AMOUNT]) {
    hkl_amounts_of(span)[field->sum] = words[field->word];
  }
  const uint64_t token = span->token + HKL_TOKEN_STEP;
  span->row = row;
  span->start = hkl_now(thread);
  HKL_PUBLISH(span->token, token);
  return token;
}

/* A trap gets a span's duration from the kernel, but a collector may sample traps that are
 * frequent. So a thread that has lost its clock leaves only the runtime's own spans, such as
 * pauses, to traps. One that was never given a clock leaves all that are not hot. */
HKL_INLINE bool hkl_is_better_trapped(const struct hkl_thread* thread, const struct hkl_hook* hook,
                                      const struct hookline_record* record) {
  return (hook->flags & (HOOKLINE_HOOK_SPAN | HOOKLINE_HOOK_HOT)) == HOOKLINE_HOOK_SPAN &&
         (!thread->has_clock || (hook->is_standard && hkl_has_lost_clock(thread))) &&
         hkl_can_trap(record);
}

HKL_INLINE void hkl_add_fields(struct hkl_thread* thread, const struct hkl_hook* hook,
                               const struct hkl_entry* totals, enum hookline_part part,
                               const uint64_t* words) {
  HKL_FOR_EACH_FIELD(field, hook->fields[part][HKL_AMOUNT]) {
    hkl_count(totals, &HKL_SUMS(totals)[field->sum], words[field->word]);
  }
  if (hook->fields[part][HKL_LEVEL].count != 0)
    hkl_note_levels(thread, hook, (const struct hkl_row*)totals->scope, part, words);
}

HKL_APART uint64_t hkl_count_event(struct hkl_thread* thread, uint64_t key, const uint64_t* words,
                                   const struct hookline_record* record) {
  struct hkl_hook* hook = hkl_hook_for(thread, key, record);
  struct hkl_row* row = hook != NULL && !hkl_is_better_trapped(thread, hook, record)
                            ? hkl_row_for(thread, hook, words, record)
                            : NULL;
  struct hkl_entry* totals = row != NULL ? hkl_totals_of(thread, hook, row) : NULL;
  if (HKL_UNLIKELY(totals == NULL)) return hkl_refuse(record);
  hkl_count(totals, &HKL_TOTALS(totals)->count, 1);
  hkl_add_fields(thread, hook, totals, HOOKLINE_PART_MAIN, words);
  return (hook->flags & HOOKLINE_HOOK_SPAN) != 0 ? hkl_begin_span(thread, hook, row, words)
                                                 : (uint64_t)HOOKLINE_TOKEN_IN_LANE;
}

/* Returns the tally that has the span from now on. */
HKL_COLD struct hkl_entry* hkl_move_to_end_row(struct hkl_thread* thread, struct hkl_hook* hook,
                                               struct hkl_span* span, struct hkl_entry* from,
                                               const uint64_t* words) {
  if (hkl_is_overflow(span->row)) return from;
  struct hkl_row* row = hkl_labelled_row(thread, hook, span->row, words);
  if (row == NULL) row = hkl_overflow_row(thread, hook);
  struct hkl_entry* to = row != NULL ? hkl_totals_of(thread, hook, row) : NULL;
  if (to == NULL) return from;
  HKL_ADD(HKL_TOTALS(from)->moved, 1);
  HKL_ADD(HKL_TOTALS(to)->count, 1);
  HKL_FOR_EACH_FIELD(field, hook->fields[HOOKLINE_PART_MAIN][HKL_AMOUNT]) {
    HKL_SUBTRACT(HKL_SUMS(from)[field->sum], hkl_amounts_of(span)[field->sum]);
    HKL_ADD(HKL_SUMS(to)[field->sum], hkl_amounts_of(span)[field->sum]);
  }
  return to;
}

HKL_INLINE void hkl_finish_span(struct hkl_thread* thread, struct hkl_hook* hook,
                                struct hkl_span* span, const uint64_t* words) {
  const uint64_t now = hkl_now(thread);
  const uint64_t nanoseconds = now == HKL_UNTIMED || span->start == HKL_UNTIMED
                                   ? HKL_UNTIMED
                                   : hkl_nanoseconds(thread, span->start, now);
  struct hkl_entry* totals = hkl_totals_of(thread, hook, span->row);
  if (HKL_UNLIKELY(totals == NULL)) return; /* its begin shows as one without an end */
  if (hook->fields[HOOKLINE_PART_END][HKL_LABEL].count != 0)
    totals = hkl_move_to_end_row(thread, hook, span, totals, words);
  const struct hkl_row* row = (const struct hkl_row*)totals->scope;
  hkl_add_fields(thread, hook, totals, HOOKLINE_PART_END, words);
  hkl_count(totals, &HKL_TOTALS(totals)->ended, 1);
  /* The metrics count spans by their buckets, and only the last, which has no end, is sure to fit.
   */
  hkl_add_to_fixed_buckets(thread, row, nanoseconds);
  if (nanoseconds == HKL_UNTIMED) return;
  hkl_count(totals, &HKL_TOTALS(totals)->total_ns, nanoseconds);
  hkl_add_to_histogram(thread, row, nanoseconds, 1);
}

HKL_APART void hkl_end_span(struct hkl_thread* thread, uint64_t token, const uint64_t* words) {
  struct hkl_span* span = (struct hkl_span*)hkl_cell_of(token);
  /* The end of a span that has lost its place is no second loss. */
  if (span != NULL && HKL_LOAD(span->token) != token) return;
  struct hkl_spans* home = span != NULL ? span->home : NULL;
  struct hkl_hook* hook = span != NULL ? (struct hkl_hook*)HKL_ADDRESS(home->entry.scope) : NULL;
  const bool is_own = span != NULL && home->thread == thread;
  if (HKL_LIKELY(is_own)) {
    HKL_POKE(span->token, token + HKL_TOKEN_STEP);
  } else if (span == NULL || (hook->flags & HOOKLINE_HOOK_ASYNC) == 0) {
    HKL_ADD(thread->header->ends_without_begin, 1);
    return;
  } else if (!HKL_REPLACE(span->token, token, token + HKL_TOKEN_STEP)) {
    return;
  }
  hkl_finish_span(thread, hook, span, words);
  if (HKL_LIKELY(is_own)) {
    span->next_unused = home->unused;
    home->unused = span;
    return;
  }
  span->next_unused = HKL_PEEK(home->returned);
  while (!HKL_REPLACE(home->returned, span->next_unused, span)) {
  }
}

#endif
