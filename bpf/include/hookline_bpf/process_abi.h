/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the programs that follow processes share with the collector. Like abi.h, it is private and
 * has no version. */
#ifndef HOOKLINE_BPF_PROCESS_ABI_H
#define HOOKLINE_BPF_PROCESS_ABI_H

#include <hookline_bpf/abi.h>

/* Where the running kernel keeps what the process tracepoints read, in bytes. */
struct hl_kernel_offsets {
  __u32 task_pid;
  __u32 task_tgid;
  __u32 task_mm;
  __u32 task_group_leader;
  __u32 task_thread_pid;
  __u32 task_signal;
  __u32 task_seccomp_filters; /* 0 in a kernel without seccomp */
  __u32 mm_auxiliary_vector;
  __u32 signal_live;
  __u32 signal_flags;
  __u32 signal_exit_code;
  __u32 signal_oom_mm;
  __u32 signal_peak_pages;
  __u32 pid_level;
  __u32 pid_numbers;
  __u32 upid_size;
  __u32 upid_nr;
  __u32 upid_ns;
  __u32 namespace_inum;
  __u32 binprm_file;
  __u32 binprm_interp;
  __u32 file_inode;
  __u32 inode_number;
  __u32 inode_size;
  __u32 vma_file;
  __u32 vma_flags;
  __u32 task_cgroups; /* these seven are 0 in a kernel without cgroups */
  __u32 css_set_unified;
  __u32 cgroup_parent;
  __u32 cgroup_node;
  __u32 cgroup_root;
  __u32 root_hierarchy;
  __u32 node_id;
  __u32 has_bpf_allocator; /* no offset, but found with them */
  struct hl_evidence_offsets evidence;
};

enum hl_scope_kind {
  HL_NAMED,
  HL_FAMILY,      /* named processes, and their descendants */
  HL_DESCENDANTS, /* the command of `run`, and its descendants */
  HL_NAMESPACE,
  HL_CGROUP,
  HL_EXECUTABLE
};

/* A cgroup's folder, or an executable. */
struct hl_scope_mark {
  __u64 inode;
  __u64 size;      /* of an executable, since another file system may have the same inode number */
  __u64 hierarchy; /* of a cgroup; 0 is the unified one */
};

/* A process in the scope. */
struct hl_process {
  __u64 mapping_reported_ns;
  __u32 subjects[HL_MAX_RUNTIMES]; /* under per-file links; each is made at its first hit */
  __u64 waits_for_new_code;        /* in the guard of movers.bpf.h */
};

enum { HL_BOARD_PIDS = 256, HL_SIGNALS = 32 };

/* A page that the processes under `run` map too, so that they can learn and tell a little without
 * a system call. They can write anything into it. */
struct hl_board {
  __u64 free_forks;      /* of a process with no seccomp filter beyond the collector's */
  __u64 sandboxed_forks; /* of any other */
  __u32 unheld_loads;    /* libraries that were loaded without waiting */
  __u32 unheld_pids[HL_BOARD_PIDS];
};

enum hl_change {
  HL_FORKED,
  HL_ENTERED, /* the scope, other than by a fork or an exec */
  HL_EXECED,
  HL_MAPPING, /* a file, which may be a library */
  HL_FIRST_HIT,
  HL_WANTS_LANE,
  HL_MADE_LANE,
  HL_THREAD_EXITED, /* the first one, or any after it */
  HL_EXITED         /* or it left the scope */
};

/* PIDs are those of the collector's namespace. */
struct hl_process_change {
  __u64 time_ns;
  __u32 change;
  __u32 pid;
  union {
    __u32 parent;
    __u32 thread;
    __u32 subject;
    __u32 peak_pages; /* resident, of a process that was killed for memory */
  };
  __u8 shares_memory;   /* vfork: it runs no code of its own before its exec */
  __u8 leader_replaced; /* a thread other than the first called exec */
  __u8 runtime;
  __u8 killed_for_memory;
};

struct hl_exec {
  struct hl_process_change process;
  __u64 inode;
  char path[HL_MAX_PATH];
};

#endif
