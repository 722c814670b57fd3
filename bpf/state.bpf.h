/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The maps and settings of the probe program. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <bpf/bpf_helpers.h>
#include <hookline_bpf/recipe_abi.h>

/* A function that is not static is verified once, however often it is called. The verifier then
 * knows nothing of its arguments, hence the null checks. Older kernels also refuse such an
 * argument as a map key, so the function copies the key, or is inline. They round each
 * frame up to 32 bytes, and the deepest chain of calls is near their limit of 512. */
#define VERIFIED_ONCE __attribute__((noinline))

#define ARRAY_MAP(name, value_type, size) \
  struct {                                \
    __uint(type, BPF_MAP_TYPE_ARRAY);     \
    __uint(max_entries, size);            \
    __type(key, __u32);                   \
    __type(value, value_type);            \
  } name SEC(".maps")

#define HASH_MAP(name, key_type, value_type, size) \
  struct {                                         \
    __uint(type, BPF_MAP_TYPE_HASH);               \
    __uint(map_flags, BPF_F_NO_PREALLOC);          \
    __uint(max_entries, size);                     \
    __type(key, key_type);                         \
    __type(value, value_type);                     \
  } name SEC(".maps")

ARRAY_MAP(sites, struct hl_site, HL_MAX_SITES);
ARRAY_MAP(arguments, struct hl_argument, HL_MAX_ARGUMENTS);
ARRAY_MAP(steps, struct hl_step, HL_MAX_STEPS);
HASH_MAP(spans, struct hl_span_key, struct hl_span, HL_MAX_OPEN_SPANS);

/* A note that nobody takes, as after a long jump, is pushed out in time. */
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, HL_MAX_NOTES);
  __type(key, struct hl_note_key);
  __type(value, struct hl_note);
} notes SEC(".maps");

/* Of the threads that are in a probe with a recipe right now. */
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 512);
  __type(key, __u32);
  __type(value, struct hl_workspace);
} workspaces SEC(".maps");

/* A subject's entry is made before its first event, so counting a loss cannot fail. */
HASH_MAP(losses, __u32, struct hl_losses, HL_MAX_PROCESSES);

/* The collector sizes these five. */
HASH_MAP(rows, struct hl_row_key, struct hl_row, 1);
HASH_MAP(histograms, struct hl_row_key, struct hl_octave, 1);
HASH_MAP(texts, struct hl_text_key, struct hl_text, 1);
HASH_MAP(call_clocks, struct hl_span_key, struct hl_call_clock, 1);
HASH_MAP(paths, struct hl_row_key, struct hl_path, 1);

const volatile __u64 clock_offset_ns = 0;
const volatile __u64 hash_seed = 0;
const volatile __u64 max_rows_per_event = 0;
const volatile __u64 max_rows_per_subject = 0;
const volatile __u64 max_call_rows_per_event = 0; /* 0 when no calls are wanted */
const volatile __u64 max_call_rows = 0;
const volatile __u8 keeps_paths = false;
const volatile __u8 takes_stacks = false;
const volatile __u8 may_sleep = false;
const volatile __u8 fixed_buckets = false;
const volatile __u8 shares_tables = false; /* no process may take more than its part */

/* Closing a link takes long. Cleared here, it stops counting at once, and another can follow it. */
__u8 link_counts[HL_MAX_LINKS] = {};

__u8 counting = false;
__u8 spans_full = false;
__u8 call_clocks_full = false;
__u64 call_rows_made = 0;
__u32 untimed_subject = 0; /* it keeps filling the table of open spans, which all must share */

#define COUNT_LOSS(subject, reason)                                \
  do {                                                             \
    const __u32 loser = (subject);                                 \
    struct hl_losses* lost = bpf_map_lookup_elem(&losses, &loser); \
    if (lost) __sync_fetch_and_add(&lost->reason, 1);              \
  } while (0)

/* The collector's monotonic clock. The kernel's own knows nothing of time namespaces. */
static __always_inline __u64 clock_ns(void) { return bpf_ktime_get_ns() + clock_offset_ns; }

static __always_inline bool is_call(const struct hl_site* site) {
  return max_call_rows_per_event != 0 && site->flags & HL_IS_CALL;
}

static __always_inline void* find_or_add(void* map, const void* key, const void* empty) {
  void* value = bpf_map_lookup_elem(map, key);
  if (value) return value;
  bpf_map_update_elem(map, key, empty, BPF_NOEXIST);
  return bpf_map_lookup_elem(map, key);
}
