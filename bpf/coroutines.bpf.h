/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Calls that run on coroutines, such as Go's, which move between threads.
 *
 * Each coroutine is a stack of its own, on which calls pair and nest as those of a thread do. A
 * site learns the coroutine in one of two ways: from the thread's last switch (switches.bpf.h), or
 * from an argument of its own.
 *
 * An exception leaves calls without passing their ends. So each begin of the second kind notes how
 * much of its stack is in use, and a site where the program goes on ends all that lay deeper. */
#pragma once

#include "calls.bpf.h"
#include "spans.bpf.h"
#include "stream.bpf.h"
#include "switches.bpf.h"

/* Any further calls stay open, until an end further out drops them. */
enum { MAX_UNWOUND_CALLS = 1024 };

static __always_inline bool is_on_coroutine(const struct hl_site* site) {
  return max_call_rows_per_event != 0 && site->flags & HL_ON_COROUTINE;
}

static __always_inline bool follows_switches(const struct hl_site* site) {
  return max_call_rows_per_event != 0 && site->flags & HL_FOLLOWS_SWITCHES;
}

VERIFIED_ONCE int take_switch(registers_t* registers, const struct hl_site* site, __u32 subject) {
  if (max_call_rows_per_event == 0 || !site) return 0;
  __u64 coroutine = 0;
  __u64 left = 0;
  if (read_value(registers, site->first_argument, &coroutine)) {
    if (site->operand_count == 0) return set_current_coroutine(coroutine, subject);
    if (read_value(registers, site->first_argument + 1, &left))
      return switch_between(left, coroutine, subject);
  }
  forget_stack_of((__u32)bpf_get_current_pid_tgid());
  COUNT_LOSS(subject, unreadable);
  return 0;
}

/* The calls that an earlier coroutine left open get no time. Without its outermost span and its
 * clock a stack is empty, and new calls overwrite the rest. */
VERIFIED_ONCE int take_start(registers_t* registers, const struct hl_site* site, __u32 subject) {
  __u64 number = 0;
  if (max_call_rows_per_event == 0 || !site ||
      !read_value(registers, site->first_argument, &number) || number == 0)
    return 0;
  struct hl_span_key key = {.subject = subject, .event = site->event};
  find_stack(&key, number);
  bpf_map_delete_elem(&spans, &key);
  key.slot = STACK_CLOCK;
  bpf_map_delete_elem(&call_clocks, &key);
  return 0;
}

/* Coroutine 0 is the thread's own stack. */
VERIFIED_ONCE __u64 coroutine_of(registers_t* registers, const struct hl_site* site) {
  __u64 number = 0;
  if (site) read_argument(registers, site->first_argument + site->first_told, &number);
  return number;
}

static __always_inline void read_stack_bytes(registers_t* registers, const struct hl_site* site,
                                             __u64* bytes) {
  read_argument(registers, site->first_argument + site->first_told + 1, bytes);
}

/* Ends the innermost call if it lies that deep, and returns whether it did. */
VERIFIED_ONCE int unwind_call(const struct hl_site* site, const struct hl_span_key* stack,
                              __u64 stack_bytes) {
  if (max_call_rows_per_event == 0 || !site || !stack) return false;
  struct hl_span_key key = *stack;
  struct hl_span* outermost = bpf_map_lookup_elem(&spans, &key);
  if (!outermost) return false;
  key.slot = outermost->depth - 1;
  const struct hl_span* span = bpf_map_lookup_elem(&spans, &key);
  if (!span || span->call.stack_bytes < stack_bytes) return false;
  outermost->depth = key.slot;

  const struct hl_row_key row_key = {
      .labels = span->row, .subject = key.subject, .event = key.event};
  struct hl_row* row = bpf_map_lookup_elem(&rows, &row_key);
  if (row) {
    const __u64 duration_ns = clock_ns() - span->start_ns;
    __u64 total_gain_ns = duration_ns;
    leave_call(&key, span, row, &total_gain_ns);
    record_duration(row, &row_key, duration_ns, total_gain_ns);
    if (is_streamed(site) && is_long_enough(site, duration_ns))
      send_draft(&key, span->start_ns, span->start_ns + duration_ns,
                 coroutine_of_call(&span->call));
    drop_draft(site, &key);
  }
  bpf_map_delete_elem(&spans, &key);
  return true;
}

VERIFIED_ONCE int unwind_calls(const struct hl_site* site, const struct hl_span_key* stack,
                               __u64 stack_bytes) {
  if (max_call_rows_per_event == 0) return 0;
  for (int done = 0; done < MAX_UNWOUND_CALLS && unwind_call(site, stack, stack_bytes); ++done) {
  }
  return 0;
}
