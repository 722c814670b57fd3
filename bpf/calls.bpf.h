/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Self time, recursion and call paths, for spans that are calls.
 *
 * Calls nest within a stack, which is a thread's or a coroutine's. Nothing here walks one. A stack
 * has one clock that advances by each call's self time, and
 * one for each method in progress that advances by what is added to that method's total. A call
 * notes both when it begins. When it ends, what they have gained was counted inside it, and the
 * rest of its duration is its own. So no time counts twice, and a call that never ends needs no
 * cleaning up: its time goes to the caller that does end.
 *
 * A clock starts at the present time, and can only fall behind it. One that had to be made again
 * therefore errs towards too little time for the calls that noted the old one. */
#pragma once

#include "rows.bpf.h"

enum { STACK_CLOCK = HL_NO_ROW };

static __always_inline struct hl_call_clock* open_clock(const struct hl_span_key* key,
                                                        __u64 time_ns) {
  const struct hl_call_clock fresh = {.counted_ns = time_ns};
  struct hl_call_clock* clock = find_or_add(&call_clocks, key, &fresh);
  if (!clock) call_clocks_full = true;
  return clock;
}

/* Advances a clock by the part of a duration that it has not had since the mark. */
static __always_inline __u64 advance(struct hl_call_clock* clock, __u64 mark_ns,
                                     __u64 duration_ns) {
  const __u64 inside_ns = clock->counted_ns - mark_ns;
  const __u64 own_ns = duration_ns > inside_ns ? duration_ns - inside_ns : 0;
  clock->counted_ns += own_ns;
  return own_ns;
}

/* Returns the path, or HL_CUT_PATH. The collector finds the calls that no path has by subtracting
 * the paths from the rows. */
static __always_inline __u64 count_path(const struct hl_span_key* call, __u64 caller, __u64 row) {
  const struct hl_row_key key = {.labels = mix(mix(hash_seed, caller), row) | HL_LABELS_MARK,
                                 .subject = call->subject,
                                 .event = call->event};
  struct hl_path* path = bpf_map_lookup_elem(&paths, &key);
  if (!path) {
    const struct hl_path fresh = {.caller = caller, .row = row};
    path = find_or_add(&paths, &key, &fresh);
  }
  if (!path) return HL_CUT_PATH;
  __sync_fetch_and_add(&path->calls, 1);
  return key.labels;
}

static __always_inline struct hl_span_key key_of_clocks(const struct hl_span_key* span_key,
                                                        const struct hl_call* call) {
  return (struct hl_span_key){.stack = call->stack,
                              .subject = span_key->subject,
                              .event = span_key->event,
                              .stack_kind = (__u16)call->stack_kind};
}

static __always_inline __u64 coroutine_of_call(const struct hl_call* call) {
  return call->stack_kind == HL_COROUTINE_STACK ? call->stack : 0;
}

/* Fills in span->call, which has its stack. Returns 0 if there is no room to follow the call. */
VERIFIED_ONCE int enter_call(const struct hl_span_key* span_key, struct hl_span* span,
                             int is_outermost) {
  if (!span_key || !span) return 0;
  const __u64 now_ns = clock_ns();
  struct hl_span_key key = key_of_clocks(span_key, &span->call);
  key.slot = span->row;
  struct hl_call_clock* method = open_clock(&key, now_ns);
  key.slot = STACK_CLOCK;
  struct hl_call_clock* stack = method ? open_clock(&key, now_ns) : NULL;
  if (!stack) return 0;

  if (is_outermost || stack->depth == 0) {
    stack->depth = 0;
    stack->path = HL_NO_CALLER;
  }
  const __u64 depth = ++stack->depth;
  /* A call that was at least this deep has been abandoned. */
  if (method->depth == 0 || method->depth >= depth) method->depth = depth;
  span->call.depth = depth;
  span->call.stack_mark_ns = stack->counted_ns;
  span->call.method_mark_ns = method->counted_ns;
  span->call.caller = stack->path;
  span->call.path = keeps_paths && depth <= HL_MAX_PATH_DEPTH && stack->path != HL_CUT_PATH
                        ? count_path(&key, stack->path, span->row)
                        : HL_CUT_PATH;
  stack->path = span->call.path;
  return 1;
}

static __always_inline __u64 take_self_time(struct hl_span_key* key, const struct hl_call* call,
                                            __u64 duration_ns) {
  key->slot = STACK_CLOCK;
  struct hl_call_clock* stack = bpf_map_lookup_elem(&call_clocks, key);
  if (!stack) return 0;
  const __u64 self_ns = advance(stack, call->stack_mark_ns, duration_ns);
  /* Where coroutines switch untold, a call can end after its caller. */
  if (call->depth > stack->depth) return self_ns;
  stack->depth = call->depth - 1;
  stack->path = call->caller;
  if (call->depth == 1) bpf_map_delete_elem(&call_clocks, key);
  return self_ns;
}

/* Adds the self time to the row and to the path. Puts what the method's total gains in total_ns. */
VERIFIED_ONCE int leave_call(const struct hl_span_key* span_key, const struct hl_span* span,
                             struct hl_row* row, __u64* total_ns) {
  if (!span_key || !span || !row || !total_ns) return 0;
  struct hl_span_key key = key_of_clocks(span_key, &span->call);
  const __u64 duration_ns = *total_ns;
  const __u64 self_ns = take_self_time(&key, &span->call, duration_ns);
  __sync_fetch_and_add(&row->self_ns, self_ns);
  if (span->call.path != HL_CUT_PATH) {
    const struct hl_row_key path_key = {
        .labels = span->call.path, .subject = key.subject, .event = key.event};
    struct hl_path* path = bpf_map_lookup_elem(&paths, &path_key);
    if (path) __sync_fetch_and_add(&path->self_ns, self_ns);
  }

  key.slot = span->row;
  struct hl_call_clock* method = bpf_map_lookup_elem(&call_clocks, &key);
  *total_ns = method ? advance(method, span->call.method_mark_ns, duration_ns) : 0;
  if (*total_ns < self_ns) *total_ns = self_ns;
  if (method && method->depth >= span->call.depth) bpf_map_delete_elem(&call_clocks, &key);
  return 0;
}
