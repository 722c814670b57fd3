/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reports fork, exec and exit, for the processes in `followed` and no others. */
#pragma once

#include <bpf/bpf_core_read.h>

#include "state.bpf.h"

/* Only the members that are read. libbpf finds their offsets in the running kernel's BTF. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct ns_common {
  unsigned int inum;
};
struct pid_namespace {
  struct ns_common ns;
};
struct upid {
  int nr;
  struct pid_namespace* ns;
};
struct pid {
  unsigned int level;
  struct upid numbers[1];
};
typedef struct {
  int counter;
} atomic_t;
struct signal_struct {
  atomic_t live;
};
struct inode {
  unsigned long i_ino;
};
struct file {
  struct inode* f_inode;
};
struct task_struct {
  int pid;
  int tgid;
  struct mm_struct* mm;
  struct task_struct* group_leader;
  struct pid* thread_pid;
  struct signal_struct* signal;
};
struct linux_binprm {
  struct file* file;
  const char* interp;
};
#pragma clang attribute pop

enum { MAX_NAMESPACE_DEPTH = 32, CHANGES_BYTES = 512 * 1024 };

HASH_MAP(followed, __u32, __u8, HL_MAX_PROCESSES);

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, CHANGES_BYTES);
} changes SEC(".maps");

const volatile __u32 pid_namespace_inode = 0;
const volatile bool follow_children = false;

__u64 changes_lost = 0;

/* The process's number in the collector's namespace, or 0 if it has none there. */
VERIFIED_ONCE __u32 visible_pid(__u64 task) {
  const struct pid* pid = BPF_CORE_READ((struct task_struct*)task, group_leader, thread_pid);
  const __u32 deepest = BPF_CORE_READ(pid, level);
  const char* numbers = (const char*)pid + bpf_core_field_offset(pid->numbers);
  for (__u32 level = 0; level <= MAX_NAMESPACE_DEPTH && level <= deepest; ++level) {
    const struct upid* number =
        (const void*)(numbers + (__u64)level * bpf_core_type_size(struct upid));
    if (BPF_CORE_READ(number, ns, ns.inum) == pid_namespace_inode)
      return (__u32)BPF_CORE_READ(number, nr);
  }
  return 0;
}

static __always_inline void report(struct hl_process_change* change, __u64 size) {
  change->time_ns = bpf_ktime_get_ns();
  if (bpf_ringbuf_output(&changes, change, size, 0) != 0) __sync_fetch_and_add(&changes_lost, 1);
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args* context) {
  const struct task_struct* parent = (const void*)context->args[0];
  const struct task_struct* child = (const void*)context->args[1];
  if (BPF_CORE_READ(child, pid) != BPF_CORE_READ(child, tgid)) return 0;
  const __u32 parent_pid = visible_pid(context->args[0]);
  if (!bpf_map_lookup_elem(&followed, &parent_pid)) return 0;

  struct hl_process_change change = {
      .change = HL_FORKED,
      .pid = visible_pid(context->args[1]),
      .parent = parent_pid,
      .shares_memory = BPF_CORE_READ(child, mm) == BPF_CORE_READ(parent, mm)};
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

  const struct task_struct* task = (const void*)context->args[0];
  const struct linux_binprm* program = (const void*)context->args[2];
  struct hl_exec exec = {
      .process = {.change = HL_EXECED,
                  .pid = pid,
                  .leader_replaced = (int)context->args[1] != BPF_CORE_READ(task, pid)},
      .inode = BPF_CORE_READ(program, file, f_inode, i_ino)};
  bpf_probe_read_kernel_str(exec.path, sizeof exec.path, BPF_CORE_READ(program, interp));
  report(&exec.process, sizeof exec);
  return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(struct bpf_raw_tracepoint_args* context) {
  const struct task_struct* task = (const void*)context->args[0];
  if (BPF_CORE_READ(task, signal, live.counter) != 0) return 0;
  struct hl_process_change change = {.change = HL_EXITED, .pid = visible_pid(context->args[0])};
  /* Several threads may see that none is left, but only one deletes the entry. */
  if (bpf_map_delete_elem(&followed, &change.pid) == 0) report(&change, sizeof change);
  return 0;
}
