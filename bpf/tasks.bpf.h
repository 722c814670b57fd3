/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads the kernel's own structs, at the offsets that the collector found. */
#pragma once

#include <hookline_bpf/process_abi.h>

#include "state.bpf.h"

enum { MAX_NAMESPACE_DEPTH = 32 };

/* No constant, so that the collector can find these while the programs are being verified. */
struct hl_kernel_offsets offsets = {};

const volatile __u32 pid_namespace_inode = 0;
const volatile __u8 in_first_namespace = false;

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

/* The thread's number in the collector's namespace, or 0 if it has none there. */
VERIFIED_ONCE __u32 visible_tid(__u64 task) {
  const __u64 pid = read_word(task, offsets.task_thread_pid);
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

/* The current thread's number in its own namespace. */
static __always_inline __u32 own_tid(void) {
  const __u64 pid = read_word(bpf_get_current_task(), offsets.task_thread_pid);
  const __u64 level = read_int(pid, offsets.pid_level);
  return read_int(pid + offsets.pid_numbers + level * offsets.upid_size, offsets.upid_nr);
}

static __always_inline __u32 visible_pid(__u64 task) {
  return visible_tid(read_word(task, offsets.task_group_leader));
}

static __always_inline __u32 current_pid(void) {
  return in_first_namespace ? (__u32)(bpf_get_current_pid_tgid() >> 32)
                            : visible_pid(bpf_get_current_task());
}

static __always_inline bool is_leader(__u64 task) {
  return read_int(task, offsets.task_pid) == read_int(task, offsets.task_tgid);
}
