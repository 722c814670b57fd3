/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reports fork, exec, exit and signals, for the processes in `followed` and no others. */
#pragma once

#include "state.bpf.h"

enum { MAX_NAMESPACE_DEPTH = 32, CHANGES_BYTES = 512 * 1024, SIGNAL_GROUP_EXIT = 4 };

HASH_MAP(followed, __u32, __u8, HL_MAX_PROCESSES);

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, CHANGES_BYTES);
} changes SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct hl_board);
} board SEC(".maps");

const volatile struct hl_kernel_offsets offsets = {};
const volatile __u32 pid_namespace_inode = 0;
const volatile __u8 follow_children = false;
const volatile __u32 collector_pid = 0;
const volatile __u32 collector_seccomp_filters = 0;

__u64 changes_lost = 0;
__u32 command_pid = 0;
__u64 command_signalled_ns[HL_SIGNALS] = {};

static __always_inline __u64 read_word(__u64 object, __u32 offset) {
  __u64 value = 0;
  bpf_probe_read_kernel(&value, sizeof value, (const void*)(object + offset));
  return value;
}

static __always_inline __u32 read_int(__u64 object, __u32 offset) {
  __u32 value = 0;
  bpf_probe_read_kernel(&value, sizeof value, (const void*)(object + offset));
  return value;
}

/* The process's number in the collector's namespace, or 0 if it has none there. */
VERIFIED_ONCE __u32 visible_pid(__u64 task) {
  const __u64 pid = read_word(read_word(task, offsets.task_group_leader), offsets.task_thread_pid);
  const __u32 deepest = read_int(pid, offsets.pid_level);
  for (__u64 level = 0; level <= MAX_NAMESPACE_DEPTH && level <= deepest; ++level) {
    const __u64 number = pid + offsets.pid_numbers + level * offsets.upid_size;
    if (read_int(read_word(number, offsets.upid_ns), offsets.namespace_inum) ==
        pid_namespace_inode) {
      return read_int(number, offsets.upid_nr);
    }
  }
  return 0;
}

static __always_inline void report(struct hl_process_change* change, __u64 size) {
  change->time_ns = bpf_ktime_get_ns();
  if (bpf_ringbuf_output(&changes, change, size, 0) != 0) __sync_fetch_and_add(&changes_lost, 1);
}

/* This happens before the child first runs, so it can read the answer. */
static __always_inline void post_fork(__u64 child) {
  const __u32 only = 0;
  struct hl_board* page = bpf_map_lookup_elem(&board, &only);
  if (!page) return;
  const bool is_free = offsets.task_seccomp_filters == 0 ||
                       read_int(child, offsets.task_seccomp_filters) == collector_seccomp_filters;
  __sync_fetch_and_add(is_free ? &page->free_forks : &page->sandboxed_forks, 1);
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args* context) {
  const __u64 parent = context->args[0];
  const __u64 child = context->args[1];
  if (read_int(child, offsets.task_pid) != read_int(child, offsets.task_tgid)) return 0;
  const __u32 parent_pid = visible_pid(parent);
  if (!bpf_map_lookup_elem(&followed, &parent_pid)) return 0;
  post_fork(child);

  struct hl_process_change change = {
      .change = HL_FORKED,
      .pid = visible_pid(child),
      .parent = parent_pid,
      .shares_memory = read_word(child, offsets.task_mm) == read_word(parent, offsets.task_mm)};
  const __u8 present = 1;
  if (follow_children && bpf_map_update_elem(&followed, &change.pid, &present, BPF_ANY) != 0) {
    __sync_fetch_and_add(&changes_lost, 1);
    return 0;
  }
  report(&change, sizeof change);
  return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args* context) {
  const __u32 pid = visible_pid(context->args[0]);
  if (!bpf_map_lookup_elem(&followed, &pid)) return 0;

  const __u64 task = context->args[0];
  const __u64 program = context->args[2];
  const __u64 inode = read_word(read_word(program, offsets.binprm_file), offsets.file_inode);
  struct hl_exec exec = {
      .process = {.change = HL_EXECED,
                  .pid = pid,
                  .leader_replaced = (__u32)context->args[1] != read_int(task, offsets.task_pid)},
      .inode = read_word(inode, offsets.inode_number)};
  bpf_probe_read_kernel_str(exec.path, sizeof exec.path,
                            (const void*)read_word(program, offsets.binprm_interp));
  report(&exec.process, sizeof exec);
  return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(struct bpf_raw_tracepoint_args* context) {
  const __u64 task = context->args[0];
  const __u64 signal = read_word(task, offsets.task_signal);
  const bool is_last = read_int(signal, offsets.signal_live) == 0;
  if (!is_last && (read_int(task, offsets.task_pid) != read_int(task, offsets.task_tgid) ||
                   read_int(signal, offsets.signal_flags) & SIGNAL_GROUP_EXIT)) {
    return 0;
  }
  struct hl_process_change change = {.change = is_last ? HL_EXITED : HL_LEADER_EXITED,
                                     .pid = visible_pid(task)};
  /* Several threads may see that none is left, but only one deletes the entry. */
  if (is_last ? bpf_map_delete_elem(&followed, &change.pid) == 0
              : bpf_map_lookup_elem(&followed, &change.pid) != NULL) {
    report(&change, sizeof change);
  }
  return 0;
}

/* A signal to a whole group reaches the command by itself, and must not be passed on as well. */
SEC("raw_tp/signal_generate")
int on_signal(struct bpf_raw_tracepoint_args* context) {
  __u64 number = (__u32)context->args[0];
  barrier_var(number);
  if (number >= HL_SIGNALS || command_pid == 0 || visible_pid(context->args[2]) != command_pid)
    return 0;
  if (visible_pid(bpf_get_current_task()) != collector_pid)
    command_signalled_ns[number] = bpf_ktime_get_ns();
  return 0;
}
