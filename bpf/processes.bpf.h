/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The programs on kernel-wide tracepoints. They keep `followed` equal to the scope, and report on
 * those processes and no others. */
#pragma once

#include "scope.bpf.h"
#include "switches.bpf.h"

enum { SIGNAL_GROUP_EXIT = 4, KILL_SIGNAL = 9 };
enum { MAP_KIND = 0x0f, MAP_IS_PRIVATE = 0x02, MAP_IS_ANONYMOUS = 0x20 };

/* The collector looks several times after each report, so it need not hear of every mapping. */
enum { MAPPING_REPORT_GAP_NS = 4000000 };

/* Where mmap's third and fourth arguments, and the caller's address, are in pt_regs. */
#ifdef __TARGET_ARCH_arm64
enum { MMAP_RIGHTS_OFFSET = 2 * 8, MMAP_FLAGS_OFFSET = 3 * 8, CALLER_OFFSET = 32 * 8 };
#else
enum { MMAP_RIGHTS_OFFSET = 12 * 8, MMAP_FLAGS_OFFSET = 7 * 8, CALLER_OFFSET = 16 * 8 };
#endif

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct hl_board);
} board SEC(".maps");

const volatile __u32 collector_seccomp_filters = 0;

__u32 command_pid = 0;
__u64 command_signalled_ns[HL_SIGNALS] = {};

/* This happens before the child first runs, so it can read the answer. */
static __always_inline void post_fork(__u64 child) {
  const __u32 only = 0;
  struct hl_board* page = bpf_map_lookup_elem(&board, &only);
  if (!page) return;
  const bool is_free = offsets.task_seccomp_filters == 0 ||
                       read_int(child, offsets.task_seccomp_filters) == collector_seccomp_filters;
  __sync_fetch_and_add(is_free ? &page->free_forks : &page->sandboxed_forks, 1);
}

static __always_inline bool is_born_in_scope(__u64 child, __u32 parent_pid) {
  if (scope == HL_NAMESPACE) return read_word(child, offsets.task_mm) != 0;
  /* clone3 can put a child straight into another cgroup of the unified hierarchy. */
  if (scope == HL_CGROUP && mark.hierarchy == 0) {
    return is_in_marked_cgroup(
        read_word(read_word(child, offsets.task_cgroups), offsets.css_set_unified));
  }
  return is_followed(parent_pid);
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args* context) {
  const __u64 parent = context->args[0];
  const __u64 child = context->args[1];
  const bool is_thread = !is_leader(child);
  if (is_thread && max_call_rows_per_event == 0) return 0;
  const __u32 parent_pid = visible_pid(parent);
  if (is_thread) {
    if (is_followed(parent_pid)) start_on_own_stack(child, parent_pid);
    return 0;
  }
  if (parent_pid == collector_pid || !is_born_in_scope(child, parent_pid)) return 0;
  if (scope == HL_DESCENDANTS) post_fork(child);

  struct hl_process_change change = {
      .change = HL_FORKED,
      .pid = visible_pid(child),
      .parent = parent_pid,
      .shares_memory = read_word(child, offsets.task_mm) == read_word(parent, offsets.task_mm)};
  if (scope != HL_NAMED) {
    if (!admit(change.pid)) return 0;
    inherit_stack(child, change.pid);
  }
  report(&change, sizeof change);
  return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args* context) {
  const __u64 task = context->args[0];
  forget_stack_of((__u32)context->args[1]); /* the number that the thread had before */
  const __u32 pid = visible_pid(task);
  const bool was_followed = is_followed(pid);
  if (!was_followed && scope != HL_NAMESPACE && scope != HL_EXECUTABLE) return 0;

  const __u64 program = context->args[2];
  const __u64 inode = read_word(read_word(program, offsets.binprm_file), offsets.file_inode);
  if (scope == HL_EXECUTABLE && !is_marked_file(inode)) {
    dismiss(pid);
    return 0;
  }
  if (!was_followed && !admit(pid)) return 0;
  start_on_own_stack(task, pid);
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
  forget_stack_of((__u32)bpf_get_current_pid_tgid());
  const __u64 signal = read_word(task, offsets.task_signal);
  if (read_int(signal, offsets.signal_live) == 0) {
    /* The kernel also marks a process that is short of memory while it exits by itself. */
    struct hl_process_change exit = {
        .pid = visible_pid(task),
        .peak_pages = (__u32)read_word(signal, offsets.signal_peak_pages),
        .killed_for_memory = read_word(signal, offsets.signal_oom_mm) != 0 &&
                             read_int(signal, offsets.signal_exit_code) == KILL_SIGNAL};
    report_exit(&exit);
    return 0;
  }
  if (read_int(signal, offsets.signal_flags) & SIGNAL_GROUP_EXIT) return 0;
  const __u64 leader = read_word(task, offsets.task_group_leader);
  if (task != leader && read_word(leader, offsets.task_mm) != 0) return 0;
  struct hl_process_change change = {
      .change = HL_THREAD_EXITED, .pid = visible_tid(leader), .thread = visible_tid(task)};
  if (is_followed(change.pid)) report(&change, sizeof change);
  return 0;
}

/* Without a loader of its own, a program may be one. */
static __always_inline bool may_be_in_loader(__u64 address) {
  enum {
    LOADER_BASE = 7,
    ENTRY_BYTES = 16,
    MOST_ENTRIES_BEFORE = 16,
    MOST_LOADER_BYTES = 1 << 20U
  };
  const __u64 memory = read_word(bpf_get_current_task(), offsets.task_mm);
  for (__u32 entry = 0; entry < MOST_ENTRIES_BEFORE; ++entry) {
    const __u32 place = offsets.mm_auxiliary_vector + entry * ENTRY_BYTES;
    if (read_word(memory, place) != LOADER_BASE) continue;
    const __u64 base = read_word(memory, place + sizeof(__u64));
    return base == 0 || address - base < MOST_LOADER_BYTES;
  }
  return true;
}

/* A loader first maps a library privately, at an address of the kernel's choice. For one that is
 * aligned to more than a page, as all are on arm64, glibc reserves the place instead. Stacks and
 * heaps are reserved with further flags, but .NET's buffers for its events with the very same. */
static __always_inline bool may_begin_a_load(__u64 registers) {
  const __u32 flags = read_int(registers, MMAP_FLAGS_OFFSET);
  if (!(flags & MAP_IS_ANONYMOUS)) return (flags & MAP_KIND) == MAP_IS_PRIVATE;
  return flags == (MAP_IS_ANONYMOUS | MAP_IS_PRIVATE) &&
         read_int(registers, MMAP_RIGHTS_OFFSET) == 0 &&
         may_be_in_loader(read_word(registers, CALLER_OFFSET));
}

/* This tracepoint fires only when the kernel chooses an address, while those on the mmap lock would
 * tax every page fault. */
SEC("raw_tp/vm_unmapped_area")
int on_mapping(struct bpf_raw_tracepoint_args* context __attribute__((unused))) {
  if (!may_begin_a_load((__u64)bpf_task_pt_regs(bpf_get_current_task_btf()))) return 0;
  struct hl_process_change change = {.change = HL_MAPPING, .pid = current_pid()};
  struct hl_process* process = bpf_map_lookup_elem(&followed, &change.pid);
  if (!process || clock_ns() - process->mapping_reported_ns < MAPPING_REPORT_GAP_NS) return 0;
  report(&change, sizeof change);
  process->mapping_reported_ns = change.time_ns;
  return 0;
}

SEC("raw_tp/cgroup_attach_task")
int on_cgroup_move(struct bpf_raw_tracepoint_args* context) {
  const __u64 cgroup = context->args[0];
  const __u64 task = context->args[2];
  if (!is_leader(task) || read_word(task, offsets.task_mm) == 0 ||
      read_int(read_word(cgroup, offsets.cgroup_root), offsets.root_hierarchy) != mark.hierarchy) {
    return 0;
  }
  struct hl_process_change change = {.change = HL_ENTERED, .pid = visible_pid(task)};
  if (!is_in_marked_cgroup(cgroup)) {
    dismiss(change.pid);
  } else if (!is_followed(change.pid) && admit(change.pid)) {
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
  if (current_pid() != collector_pid) command_signalled_ns[number] = clock_ns();
  return 0;
}
