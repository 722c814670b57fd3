/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Counts, sums and histograms, by label. */
#pragma once

#include "gauges.bpf.h"
#include "operands.bpf.h"

static const struct hl_row empty_row;
static const struct hl_octave empty_octave;

VERIFIED_ONCE int add_amounts(struct hl_row* row, const struct hl_operands* operands, __s64 sign) {
  if (!row || !operands) return 0;
#pragma unroll
  for (int slot = 0; slot < HL_MAX_VALUES; ++slot) {
    if (operands->amount_slots >> slot & 1) {
      __sync_fetch_and_add(&row->values[slot], operands->values[slot] * (__u64)sign);
    }
  }
  return 0;
}

VERIFIED_ONCE int insert_row(const struct hl_row_key* key, const struct hl_operands* operands,
                             int of_calls) {
  struct hl_row row = {};
  if (!key || !operands) return -1;
#pragma unroll
  for (int slot = 0; slot < HL_MAX_VALUES; ++slot) {
    /* Branch-free, so that the verifier has one path to follow: all ones for a label's slot. */
    __u64 is_amount = operands->amount_slots >> slot & 1;
    barrier_var(is_amount);
    row.values[slot] = operands->values[slot] & (is_amount - 1);
  }
  const struct hl_row_key own_key = *key;
  if (bpf_map_update_elem(&rows, &own_key, &row, BPF_NOEXIST) != 0) return -1;
  struct hl_losses* subject = bpf_map_lookup_elem(&losses, &own_key.subject);
  if (!subject) return 0;
  __sync_fetch_and_add(of_calls ? &subject->call_rows_made : &subject->rows_made, 1);
  if (of_calls) __sync_fetch_and_add(&call_rows_made, 1);
  return 0;
}

/* Methods have caps of their own: the busiest may come after thousands that ran once. */
VERIFIED_ONCE int is_at_a_cap(__u32 subject, __u64 rows_of_event, int of_calls) {
  if (rows_of_event == 0) return false;
  if (of_calls) return rows_of_event >= max_call_rows_per_event || call_rows_made >= max_call_rows;
  const struct hl_losses* entry = bpf_map_lookup_elem(&losses, &subject);
  return !entry || rows_of_event >= max_rows_per_event || entry->rows_made >= max_rows_per_subject;
}

/* The slow path, for labels that are new. It reads the operands again to store their text, and
 * leaves the key on the new row, or on the overflow row when the event has too many. */
static __always_inline struct hl_row* make_row(registers_t* registers, const struct hl_site* site,
                                               struct hl_row_key* key,
                                               struct hl_operands* operands) {
  const __u64 labels = key->labels;
  key->labels = HL_OVERFLOW_ROW;
  struct hl_row* overflow = find_or_add(&rows, key, &empty_row);
  if (!overflow || is_at_a_cap(key->subject, overflow->rows_made, is_call(site))) return overflow;

  const int outcome = read_operands(registers, site, key->subject, operands);
  operands->labels = labels;
  if (outcome != TEXT_READ) return overflow;
  key->labels = labels;
  if (insert_row(key, operands, is_call(site)) == 0) __sync_fetch_and_add(&overflow->rows_made, 1);
  struct hl_row* row = bpf_map_lookup_elem(&rows, key);
  if (row) return row;
  key->labels = HL_OVERFLOW_ROW;
  return overflow;
}

/* Counts one event under its labels. Returns the row that took it, or HL_NO_ROW. */
static __always_inline __u64 count_event(registers_t* registers, const struct hl_site* site,
                                         struct hl_row_key* key, struct hl_operands* operands) {
  key->labels = operands->labels;
  struct hl_row* row = bpf_map_lookup_elem(&rows, key);
  if (!row) row = make_row(registers, site, key, operands);
  if (!row) {
    COUNT_LOSS(key->subject, map_full);
    return HL_NO_ROW;
  }
  if (operands->amount_slots) {
    site->flags& HL_IS_GAUGE ? record_reading(row, operands->values[HL_GAUGE_LAST], key->subject)
                             : add_amounts(row, operands, 1);
  }
  __sync_fetch_and_add(&row->count, 1);
  return key->labels;
}

/* Branch-free, for the verifier's sake. The value must not be 0. */
static __always_inline __u32 log2_floor(__u64 value) {
  __u64 exponent = 0;
#pragma unroll
  for (__u64 step = 32; step != 0; step /= 2) {
    __u64 high = value >> step;
    barrier_var(high);
    const __u64 shift = ((0 - high) >> 63) * step;
    value >>= shift;
    exponent += shift;
  }
  return (__u32)exponent;
}

static __always_inline __u64 fixed_bucket(__u64 nanoseconds) {
  static const __u64 bounds[HL_FIXED_BOUNDS] = {HL_FIXED_BOUNDS_NS};
  __u64 bucket = 0;
#pragma unroll
  for (int bound = 0; bound < HL_FIXED_BOUNDS; ++bound)
    bucket += (bounds[bound] - nanoseconds) >> 63;
  return bucket;
}

/* A duration that finds no room in the histogram still adds to the total and the maximum. The
 * collector sees the difference, and marks the row's percentiles as a sample. Fixed buckets are
 * the only count that a span has in the metrics, so there it is a loss. */
VERIFIED_ONCE int record_duration(struct hl_row* row, const struct hl_row_key* key,
                                  __u64 nanoseconds, __u64 total_gain_ns) {
  if (!row || !key) return 0;
  __sync_fetch_and_add(&row->ended, 1);
  __sync_fetch_and_add(&row->total_ns, total_gain_ns);

  struct hl_row_key octave_key = *key;
  __u64 bucket = nanoseconds;
  if (fixed_buckets) {
    bucket = fixed_bucket(nanoseconds);
    octave_key.octave = (__u16)(bucket >> HL_SUB_BUCKET_BITS);
  } else if (nanoseconds >= HL_SUB_BUCKETS) {
    const __u32 dropped_bits = log2_floor(nanoseconds) - HL_SUB_BUCKET_BITS;
    octave_key.octave = (__u16)(dropped_bits + 1);
    bucket >>= dropped_bits;
  }
  struct hl_octave* octave = find_or_add(&histograms, &octave_key, &empty_octave);
  barrier_var(bucket);
  if (octave) __sync_fetch_and_add(&octave->counts[bucket & (HL_SUB_BUCKETS - 1)], 1);
  if (!octave && shares_tables) COUNT_LOSS(octave_key.subject, map_full);

  /* A round is lost only to another thread's new maximum. */
  for (int round = 0; round < 16; ++round) {
    const __u64 longest = *(volatile __u64*)&row->max_ns;
    if (longest >= nanoseconds || __sync_bool_compare_and_swap(&row->max_ns, longest, nanoseconds))
      break;
  }
  return 0;
}
