/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps the last, lowest and highest reading of a gauge.
 *
 * A gauge's site is that of a counted event, with HL_IS_GAUGE and one amount: the reading. So its
 * condition, labels, caps and losses are an event's, and a probe that feeds several gauges has a
 * site for each. The figures lie in the last slots of the row's values.
 *
 * A new row is all zeros, and several threads may find it at once. Both extremes are therefore
 * stored in a form that only rises and in which zero means "none yet", so that no thread has to
 * set them first. The row's count rises last, and the collector ignores a row until it has. */
#pragma once

#include "state.bpf.h"

enum { RAISING_ROUNDS = 32 };

/* A round is lost only to another thread's new extreme. Returns 0 if every round was. */
VERIFIED_ONCE int raise_to(__u64* extreme, __u64 rank) {
  if (!extreme) return 0;
  __u64 seen = *(volatile __u64*)extreme;
  for (int round = 0; round < RAISING_ROUNDS; ++round) {
    if (seen >= rank) return 1;
    const __u64 found = __sync_val_compare_and_swap(extreme, seen, rank);
    if (found == seen) return 1;
    seen = found;
  }
  return 0;
}

VERIFIED_ONCE int record_reading(struct hl_row* row, __u64 reading, __u32 subject) {
  if (!row) return 0;
  if (!raise_to(&row->values[HL_GAUGE_MAX], reading ^ HL_MAX_MASK) ||
      !raise_to(&row->values[HL_GAUGE_MIN], reading ^ HL_MIN_MASK))
    COUNT_LOSS(subject, map_full);
  row->values[HL_GAUGE_LAST] = reading;
  row->values[HL_GAUGE_TIME] = clock_ns();
  return 0;
}
