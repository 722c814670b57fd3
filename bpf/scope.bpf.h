/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The set of processes in the scope, and the ring on which the collector hears of them. */
#pragma once

#include "tasks.bpf.h"

enum { CHANGES_BYTES = 512 * 1024, MAX_CGROUP_DEPTH = 32 };

/* The collector sizes it. */
HASH_MAP(followed, __u32, struct hl_process, 1);

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, CHANGES_BYTES);
} changes SEC(".maps");

const volatile __u8 scope = HL_NAMED;
const volatile __u8 links_per_file = false;
const volatile __u32 collector_pid = 0;

struct hl_scope_mark mark = {};
__u64 changes_lost = 0;
__u32 last_subject = 0;

/* Events of a process that could not be given a subject. */
__u64 unowned_ring_full = 0;
__u64 unowned_map_full = 0;

static const struct hl_process empty_process;
static const struct hl_losses no_losses;

static __always_inline void report(struct hl_process_change* change, __u64 size) {
  change->time_ns = clock_ns();
  if (bpf_ringbuf_output(&changes, change, size, 0) != 0) __sync_fetch_and_add(&changes_lost, 1);
}

static __always_inline bool is_followed(__u32 pid) { return bpf_map_lookup_elem(&followed, &pid); }

static __always_inline bool admit(__u32 pid) {
  if (pid == 0 || pid == collector_pid) return false;
  if (bpf_map_update_elem(&followed, &pid, &empty_process, BPF_ANY) == 0) return true;
  __sync_fetch_and_add(&changes_lost, 1);
  return false;
}

/* Several threads may see that none is left, but only one deletes the entry. */
static __always_inline void report_exit(struct hl_process_change* change) {
  change->change = HL_EXITED;
  if (bpf_map_delete_elem(&followed, &change->pid) == 0) report(change, sizeof *change);
}

static __always_inline void dismiss(__u32 pid) {
  struct hl_process_change change = {.pid = pid};
  report_exit(&change);
}

VERIFIED_ONCE int is_in_marked_cgroup(__u64 cgroup) {
  for (int level = 0; level < MAX_CGROUP_DEPTH && cgroup != 0; ++level) {
    if (read_word(read_word(cgroup, offsets.cgroup_node), offsets.node_id) == mark.inode) return 1;
    cgroup = read_word(cgroup, offsets.cgroup_parent);
  }
  return 0;
}

/* An overlay may use the upper half of an inode number to tell its layers apart. */
static __always_inline bool is_marked_file(__u64 inode) {
  return (__u32)read_word(inode, offsets.inode_number) == (__u32)mark.inode &&
         read_word(inode, offsets.inode_size) == mark.size;
}

/* Under per-file links. The subject is made here, so that a new process counts before the
 * collector has heard of it. Returns 0 if the event cannot count. */
VERIFIED_ONCE __u32 current_subject(__u64 runtime) {
  const __u32 pid = current_pid();
  struct hl_process* process = bpf_map_lookup_elem(&followed, &pid);
  barrier_var(runtime);
  if (!process || runtime >= HL_MAX_RUNTIMES) return 0;
  __u32* slot = &process->subjects[runtime];
  if (*slot != 0) return *slot;

  struct hl_process_change* change = bpf_ringbuf_reserve(&changes, sizeof *change, 0);
  if (!change) {
    __sync_fetch_and_add(&unowned_ring_full, 1);
    return 0;
  }
  const __u32 subject = __sync_fetch_and_add(&last_subject, 1) + 1;
  if (bpf_map_update_elem(&losses, &subject, &no_losses, BPF_NOEXIST) != 0) {
    __sync_fetch_and_add(&unowned_map_full, 1);
  } else if (__sync_bool_compare_and_swap(slot, 0, subject)) {
    *change = (struct hl_process_change){.time_ns = clock_ns(),
                                         .change = HL_FIRST_HIT,
                                         .pid = pid,
                                         .subject = subject,
                                         .runtime = (__u8)runtime};
    bpf_ringbuf_submit(change, 0);
    return subject;
  } else {
    bpf_map_delete_elem(&losses, &subject); /* another thread was first */
  }
  bpf_ringbuf_discard(change, 0);
  return *slot;
}
