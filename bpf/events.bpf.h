/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What one hit of a site adds to its subject. */
#pragma once

#include "coroutines.bpf.h"
#include "pauses.bpf.h"
#include "spans.bpf.h"
#include "stacks.bpf.h"
#include "stream.bpf.h"

enum verdict { WANTED, NOT_WANTED, UNREADABLE };

static __always_inline bool passes(const struct hl_site* site, __s64 value) {
  if (site->test == HL_EQUAL) return value == site->test_value;
  if (site->test == HL_NOT_EQUAL) return value != site->test_value;
  return site->test == HL_LESS ? value < site->test_value : value > site->test_value;
}

/* An end that cannot tell lets its span stand. */
VERIFIED_ONCE int end_passes(registers_t* registers, const struct hl_site* site) {
  __u64 tested = 0;
  return !site || !read_argument(registers, site->first_argument, &tested) ||
         passes(site, (__s64)tested);
}

/* Applies the site's condition, and reads its operands. */
static __always_inline int examine(registers_t* registers, const struct hl_site* site,
                                   struct hl_operands* operands) {
  int verdict = WANTED;
  if (site->test != HL_ALWAYS) {
    __u64 tested = 0;
    if (!read_argument(registers, site->first_argument, &tested)) return UNREADABLE;
    if (!passes(site, (__s64)tested)) verdict = NOT_WANTED;
  }
  /* A span that is not wanted still needs its labels, to meet its end. */
  if (verdict == NOT_WANTED && site->action == HL_COUNT) return verdict;
  operands->labels = HL_LABELS_MARK;
  if (read_operands(registers, site, 0, operands) == TEXT_READ) return verdict;
  operands->labels = HL_UNREADABLE_LABELS;
  return verdict == WANTED ? UNREADABLE : verdict;
}

static __always_inline void weigh_span(const struct hl_site* site, const struct hl_span_key* key,
                                       __u64 start_ns, __u64 duration_ns) {
  if (site->clue == HL_CLUE_PAUSE && duration_ns >= HL_SLOW_PAUSE_NS)
    send_slow_pause(key, start_ns, duration_ns, NULL, stack_of_hit());
}

/* `hit_ns` is 0 unless the clock has been read already. No walk of a stack may lengthen a span. */
static __always_inline void take_hit(registers_t* registers, const struct hl_site* site,
                                     struct hl_row_key* row, __u64 hit_ns) {
  struct hl_span span = {};
  struct hl_span_key key = {.subject = row->subject, .event = site->event};
  if (site->action == HL_SWITCH) {
    take_switch(registers, site, row->subject);
    return;
  }
  if (site->action == HL_START) {
    take_start(registers, site, row->subject);
    return;
  }
  if (is_of_pause(site)) {
    if (!advance_pause(registers, site, &key)) return;
  } else if (is_on_coroutine(site)) {
    set_stack(&key, coroutine_of(registers, site));
    if (site->action == HL_UNWIND) {
      read_stack_bytes(registers, site, &span.call.stack_bytes);
      unwind_calls(site, &key, span.call.stack_bytes);
      return;
    }
  } else if (follows_switches(site)) {
    find_current_stack(&key);
  } else if (!(site->flags & HL_ON_ANY_THREAD) && (site->action != HL_COUNT || has_fields(site))) {
    key.stack = (__u32)bpf_get_current_pid_tgid();
  }

  if (site->action == HL_END) {
    const __u64 now_ns = hit_ns != 0 ? hit_ns : clock_ns();
    if (site->flags & HL_END_REPEATS_LABELS) examine(registers, site, &span.operands);
    const int outcome = take_begin(registers, site, &key, &span);
    const bool counts = site->test == HL_ALWAYS || end_passes(registers, site);
    if (outcome == END_UNPAIRED && counts) count_stray_end(row, now_ns);
    if (outcome != END_PAIRED || span.row == HL_NO_ROW) return;
    if (!counts) {
      call_off(row, &span);
      drop_draft(site, &key);
      return;
    }
    take_stack(registers, site, row->subject, now_ns - span.start_ns);
    if (is_streamed(site))
      send_event(registers, site, &key, span.start_ns, now_ns,
                 is_call(site) ? coroutine_of_call(&span.call) : 0);
    finish_span(registers, site, row, &key, &span, now_ns);
    if (has_stack(site, HL_EVENT_STACK)) count_stack(row, now_ns - span.start_ns, false);
    weigh_span(site, &key, span.start_ns, now_ns - span.start_ns);
    return;
  }

  const int verdict = examine(registers, site, &span.operands);
  if (site->action == HL_BEGIN && !place_begin(registers, site, &key, &span)) return;
  if (verdict == WANTED) span.row = count_event(registers, site, row, &span.operands);
  if (verdict == UNREADABLE) COUNT_LOSS(row->subject, unreadable);
  if (site->clue > HL_CLUE_PAUSE && span.row != HL_NO_ROW)
    note_clue(site, row->subject, span.row, span.operands.values[HL_GAUGE_LAST]);
  if (is_call(site)) {
    span.call.stack = key.stack;
    span.call.stack_kind = key.stack_kind;
    pair_by_token_alone(site, &key);
  }
  if (has_fields(site) && span.row != HL_NO_ROW) make_draft(registers, site, &key);
  if (site->action == HL_BEGIN) {
    if (is_on_coroutine(site)) read_stack_bytes(registers, site, &span.call.stack_bytes);
    if (!store_begin(site, &key, &span)) {
      drop_draft(site, &key);
    } else if (site->clue == HL_CLUE_PAUSE) {
      note_pause_begin(&key, span.start_ns);
    }
  } else if (is_of_pause(site)) {
    label_pause(row->subject, span.row);
  } else if (span.row != HL_NO_ROW) {
    const __u64 duration_ns = told_duration(registers, site);
    take_stack(registers, site, row->subject, duration_ns);
    if (has_stack(site, HL_EVENT_STACK)) count_stack(row, duration_ns, false);
    if (site->flags & HL_HAS_DURATION) {
      record_duration(bpf_map_lookup_elem(&rows, row), row, duration_ns, duration_ns);
      weigh_span(site, &key, clock_ns() - duration_ns, duration_ns);
    }
    if (!is_streamed(site)) return;
    const __u64 now_ns = clock_ns();
    send_event(registers, site, &key, now_ns - duration_ns, now_ns, 0);
  }
}
