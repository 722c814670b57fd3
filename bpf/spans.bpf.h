/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Pairs begins with ends, for each stack and event. A stack is a thread's or a coroutine's.
 *
 * Every open span is one entry of a hash map, and the pairing decides its slot. HL_BY_STACK uses
 * the depth, and the outermost entry also holds how deep the stack is. An entry whose end never
 * comes stays until the collector evicts it, and shows as a row's count less its ends. */
#pragma once

#include "calls.bpf.h"

enum { SEARCH_STRIDE = 128 };

static __always_inline __u64 burst_slot(const struct hl_site* site, const struct hl_span* span) {
  return site->flags & HL_END_REPEATS_LABELS ? span->operands.labels : 0;
}

/* A call's end must find its begin even if switches went unseen in between. So the stack stays out
 * of the key wherever there is a token, and the span itself remembers it. */
static __always_inline void pair_by_token_alone(const struct hl_site* site,
                                                struct hl_span_key* key) {
  if (site->pairing != HL_BY_TOKEN) return;
  key->stack = 0;
  key->stack_kind = HL_THREAD_STACK;
}

/* Chooses the slot of a begin. Returns false if the begin is part of a span that is open. */
static __always_inline bool place_begin(registers_t* registers, const struct hl_site* site,
                                        struct hl_span_key* key, const struct hl_span* span) {
  if (site->pairing == HL_BY_TOKEN) {
    read_argument(registers, site->first_argument + (site->test != HL_ALWAYS), &key->slot);
    return true;
  }
  if (site->pairing == HL_BURST) key->slot = burst_slot(site, span);
  struct hl_span* open = bpf_map_lookup_elem(&spans, key);
  if (!open) return true;
  if (site->pairing == HL_BURST) return open->start_ns == 0;
  /* A stack this deep is mostly abandoned spans, so it starts afresh. */
  if (open->depth >= HL_MAX_DEPTH) return true;
  key->slot = open->depth++;
  return site->pairing == HL_BY_STACK;
}

/* Returns false if it is not kept. */
static __always_inline bool store_begin(const struct hl_site* site, const struct hl_span_key* key,
                                        struct hl_span* span) {
  span->depth = 1;
  if (key->subject != untimed_subject &&
      (!is_call(site) || span->row == HL_NO_ROW ||
       enter_call(key, span, site->pairing == HL_BY_STACK && key->slot == 0))) {
    span->start_ns = clock_ns();
    if (bpf_map_update_elem(&spans, key, span, BPF_ANY) == 0) return true;
    spans_full = true;
  }
  COUNT_LOSS(key->subject, begins_dropped);
  return false;
}

/* Walks down from the key's slot. Returns 1 with the key on a match, and -1 at the bottom. */
VERIFIED_ONCE int search_stride(struct hl_span_key* key, __u64 labels) {
  if (!key) return -1;
  for (int step = 0; step < SEARCH_STRIDE; ++step) {
    const struct hl_span_key own_key = *key;
    const struct hl_span* open = bpf_map_lookup_elem(&spans, &own_key);
    if (open && open->operands.labels == labels) return 1;
    if (key->slot == 0) return -1;
    --key->slot;
  }
  return 0;
}

VERIFIED_ONCE int search_stack(struct hl_span_key* key, __u64 labels) {
  for (int stride = 0; stride < HL_MAX_DEPTH / SEARCH_STRIDE; ++stride) {
    const int outcome = search_stride(key, labels);
    if (outcome != 0) return outcome;
  }
  return -1;
}

/* The row of these ends has no durations. Its max_ns holds the time of the first one. */
static __always_inline void count_stray_end(struct hl_row_key* key, __u64 now_ns) {
  key->labels = HL_STRAY_ENDS_ROW;
  struct hl_row* strays = find_or_add(&rows, key, &empty_row);
  if (strays) {
    if (strays->max_ns == 0) strays->max_ns = now_ns;
    __sync_fetch_and_add(&strays->ended, 1);
  }
  COUNT_LOSS(key->subject, ends_without_begin);
}

enum end_result { END_PAIRED, END_INSIDE_SPAN, END_UNPAIRED };

/* Takes the begin that belongs to an end, and copies it over `span`. */
static __always_inline int take_begin(registers_t* registers, const struct hl_site* site,
                                      struct hl_span_key* key, struct hl_span* span) {
  if (site->pairing == HL_BY_TOKEN) read_argument(registers, site->first_argument, &key->slot);
  if (is_call(site)) pair_by_token_alone(site, key);
  if (site->pairing == HL_BURST) key->slot = burst_slot(site, span);
  struct hl_span* open = bpf_map_lookup_elem(&spans, key);
  if (!open) return END_UNPAIRED;

  if (site->pairing == HL_BURST) {
    if (open->start_ns == 0) return END_INSIDE_SPAN;
    *span = *open;
    open->start_ns = 0;
    return END_PAIRED;
  }
  if (site->pairing == HL_OUTERMOST && --open->depth != 0) return END_INSIDE_SPAN;
  if (site->pairing == HL_BY_STACK) {
    key->slot = open->depth - 1;
    if (site->flags & HL_END_REPEATS_LABELS && search_stack(key, span->operands.labels) < 0) {
      return END_UNPAIRED;
    }
    open->depth = key->slot;
    open = bpf_map_lookup_elem(&spans, key);
    if (!open) return END_UNPAIRED;
  }
  *span = *open;
  bpf_map_delete_elem(&spans, key);
  return END_PAIRED;
}

/* Takes back what the begin has counted. */
static __always_inline void call_off(struct hl_row_key* key, const struct hl_span* span) {
  key->labels = span->row;
  struct hl_row* row = bpf_map_lookup_elem(&rows, key);
  if (!row) return;
  __sync_fetch_and_add(&row->moved, 1);
  add_amounts(row, &span->operands, -1);
}

/* Adds an end's operands and the duration to the row of its begin. */
static __always_inline int finish_span(registers_t* registers, const struct hl_site* site,
                                       struct hl_row_key* key, const struct hl_span_key* span_key,
                                       struct hl_span* span, __u64 now_ns) {
  struct hl_operands* operands = &span->operands;
  key->labels = span->row;
  struct hl_row* row = bpf_map_lookup_elem(&rows, key);
  if (!row) return 0;
  const __u64 duration_ns = now_ns - span->start_ns;
  __u64 total_gain_ns = duration_ns;
  if (is_call(site)) leave_call(span_key, span, row, &total_gain_ns);

  if (site->flags & HL_END_ADDS_LABELS && span->row != HL_OVERFLOW_ROW) {
    __sync_fetch_and_add(&row->moved, 1);
    add_amounts(row, operands, -1);
    if (read_operands(registers, site, 0, operands) != TEXT_READ) {
      COUNT_LOSS(key->subject, unreadable);
      return 0;
    }
    if (count_event(registers, site, key, operands) == HL_NO_ROW) return 0;
    row = bpf_map_lookup_elem(&rows, key);
  } else if (site->flags & HL_END_HAS_AMOUNTS) {
    operands->amount_slots = 0;
    if (read_operands(registers, site, 0, operands) != TEXT_READ)
      COUNT_LOSS(key->subject, unreadable);
    add_amounts(row, operands, 1);
  }
  return record_duration(row, key, duration_ns, total_gain_ns);
}
