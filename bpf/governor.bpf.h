/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The kernel's half of the governor: the meter, and the handover from one link to another.
 *
 * Each CPU counts down an allowance of hits. The hit that spends it is timed, and wakes the
 * collector, which puts the whole run down to that hit's process and event. An allowance has a
 * random size, so no rhythm of the target's can hide an event. The meter thus needs no table, and
 * threads share no write. */
#pragma once

#include <hookline_bpf/governor_abi.h>

#include "tasks.bpf.h"

enum { LEAST_ALLOWANCE = 256, ALLOWANCE_SPREAD = 512, READINGS_BYTES = 128 * 1024 };
enum { MAX_CLAIMS = 2048 };

struct meter {
  struct hl_reading reading;
  __u64 started_ns; /* while a hit is being timed */
  __s64 hits_left;
};

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct meter);
} meters SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, READINGS_BYTES);
} readings SEC(".maps");

/* A claim that nobody takes up is pushed out in time. */
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, MAX_CLAIMS);
  __type(key, struct hl_claim);
  __type(value, __u8);
} claims SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct hl_link_runs);
} link_runs SEC(".maps");

__u8 metering = false;

static __always_inline struct meter* this_meter(void) {
  const __u32 only = 0;
  return metering ? bpf_map_lookup_elem(&meters, &only) : NULL;
}

/* A hit that preempts a timed one ends its timing early, which spoils one sample and no more. */
static __always_inline void start_metering(__u16 link, __u16 event) {
  struct meter* meter = this_meter();
  if (!meter || --meter->hits_left > 0) return;
  meter->reading.pid = current_pid();
  meter->reading.thread = visible_tid(bpf_get_current_task());
  meter->reading.link = link;
  meter->reading.event = event;
  meter->started_ns = clock_ns();
}

static __always_inline void finish_metering(void) {
  struct meter* meter = this_meter();
  if (!meter || meter->started_ns == 0) return;
  struct hl_reading* reading = &meter->reading;
  const __u64 now_ns = clock_ns();
  reading->work_ns = now_ns - meter->started_ns;
  reading->elapsed_ns = now_ns - reading->time_ns;
  reading->time_ns = now_ns;
  meter->started_ns = 0;
  if (reading->hits != 0) bpf_ringbuf_output(&readings, reading, sizeof *reading, 0);
  const __u32 only = 0;
  struct hl_link_runs* runs = bpf_map_lookup_elem(&link_runs, &only);
  if (runs) ++runs->of_link[reading->link];
  reading->hits = LEAST_ALLOWANCE + bpf_get_prandom_u32() % ALLOWANCE_SPREAD;
  meter->hits_left = reading->hits;
}

/* Whether a link in a handover is to count this hit. No flag can be flipped for both links at once,
 * since a thread may be between the two. But the kernel runs the newer link first, so that one
 * claims each hit that it counts, and the older one counts the rest. */
VERIFIED_ONCE int wins_hit(__u32 state, __u32 link, __u32 site) {
  struct hl_claim claim = {(__u32)bpf_get_current_pid_tgid(), (__u16)site, (__u16)(state / 2)};
  if (state == HL_TAKES_OVER(state / 2)) {
    const __u8 nothing = 0;
    bpf_map_update_elem(&claims, &claim, &nothing, BPF_ANY);
    return true;
  }
  if (bpf_map_delete_elem(&claims, &claim) == 0) return false;
  claim = (struct hl_claim){0, (__u16)site, (__u16)link};
  return !bpf_map_lookup_elem(&claims, &claim);
}

static __always_inline bool link_takes_hit(__u16 link, __u32 site) {
  const __u8 state = link_counts[link];
  return state == HL_COUNTS || (state != HL_SILENT && wins_hit(state, link, site));
}
