/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What evidence.bpf.h shares with the collector. Like abi.h, it is private and has no version. */
#ifndef HOOKLINE_BPF_EVIDENCE_ABI_H
#define HOOKLINE_BPF_EVIDENCE_ABI_H

#include <linux/types.h>

enum { HL_SLOW_PAUSE_NS = 20000000, HL_OPERATION_BYTES = 48 };

/* Where the running kernel keeps the evidence, in bytes. One that it lacks is 0. */
struct hl_evidence_offsets {
  __u32 task_cpu_time;
  __u32 task_kernel_time;
  __u32 task_run_delay;
  __u32 task_major_faults;
  __u32 task_sleeps;
  __u32 task_allowed_cpus;
  __u32 task_thread_node;
  __u32 task_group;
  __u32 group_parent;
  __u32 group_throttled_time;
  __u32 signal_thread_head;
  __u32 signal_ended_cpu_time;
};

/* Running totals, of one thread or of all threads of a process. */
struct hl_usage {
  __u64 cpu_ns;
  __u64 kernel_ns; /* of that, sampled at each tick */
  __u64 run_queue_ns;
  __u64 major_faults;
};

struct hl_process_usage {
  struct hl_usage sum;
  __u64 time_ns;      /* 0 if its threads could not be read */
  __u64 ended_cpu_ns; /* of the threads that have ended, which are not in the sum */
};

/* What the kernel knows at one end of a pause. */
struct hl_evidence {
  __u64 time_ns;
  __u64 throttled_ns; /* of its cgroup and all parents, summed over the CPUs */
  __u64 sleeps;       /* of the thread */
  struct hl_usage thread;
  struct hl_process_usage process;
  __u32 thread_id;
  __u32 allowed_cpus;
};

/* The latest count of an event that can tell whose a pause is. */
struct hl_mention {
  __u64 time_ns;
  __u64 row;
  __u32 thread;
  __u32 event;
};

/* It ends in a NUL. */
struct hl_operation_name {
  char bytes[HL_OPERATION_BYTES];
};

/* What a subject keeps from one pause to the next. */
struct hl_subject_evidence {
  struct hl_process_usage process;
  __u64 next_walk_ns;
  struct hl_mention cause;
  struct hl_mention collection;
  __u64 unsent_pauses; /* slow ones that found the ring full */
  __u64 unsent_ns;
};

/* The two kinds of record on the ring `clues`. Their sizes tell them apart. */
struct hl_heap_reading {
  __u64 time_ns;
  __u64 bytes;
  __u64 subject;
};

struct hl_slow_pause {
  __u64 start_ns;
  __u64 duration_ns;
  __u64 stopped_ns;          /* when all threads had stopped, or 0 */
  __u64 stack;               /* or 0 */
  struct hl_evidence before; /* of another pause, unless its time is start_ns */
  struct hl_evidence after;
  struct hl_mention cause; /* its time is 0 if there is none */
  struct hl_operation_name operation;
  __u32 subject;
  __u32 event;
};

#endif
