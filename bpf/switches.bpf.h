/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which coroutine each thread runs, in a program that tells of its switches.
 *
 * A thread has an entry only while its coroutine is known. It gets one when it starts, on its own
 * stack, and at each switch. A thread from before the watch has none, and the collector deletes a
 * process's entries whenever switches may have gone unseen.
 *
 * Until its next switch, a thread without an entry has a stack that no coroutine shares. Its calls
 * may then lack their callers, as at the start of any watch, but they never get false ones.
 *
 * A stock runtime has no 0 for a thread's own stack, but its switch says which stack it leaves. The
 * first that a thread leaves then counts as its own, so the calls that began there go on when the
 * thread comes back. */
#pragma once

#include "tasks.bpf.h"

/* By the kernel's own number of the thread. The collector sizes it. */
HASH_MAP(current_stacks, __u32, struct hl_current_stack, 1);

static __always_inline void set_stack(struct hl_span_key* key, __u64 coroutine) {
  key->stack = coroutine != 0 ? coroutine : (__u32)bpf_get_current_pid_tgid();
  key->stack_kind = coroutine != 0 ? HL_COROUTINE_STACK : HL_THREAD_STACK;
}

VERIFIED_ONCE int find_current_stack(struct hl_span_key* key) {
  if (max_call_rows_per_event == 0 || !key) return 0;
  const __u32 thread = (__u32)bpf_get_current_pid_tgid();
  const struct hl_current_stack* current = bpf_map_lookup_elem(&current_stacks, &thread);
  set_stack(key, current ? current->coroutine : 0);
  if (key->stack_kind == HL_THREAD_STACK)
    key->stack_kind = current ? (__u16)current->own_kind : HL_UNKNOWN_STACK;
  return 0;
}

/* For a stack that the runtime knows by that number. */
static __always_inline void find_stack(struct hl_span_key* key, __u64 number) {
  const __u32 thread = (__u32)bpf_get_current_pid_tgid();
  const struct hl_current_stack* current = bpf_map_lookup_elem(&current_stacks, &thread);
  if (!current || current->own_number != number) return set_stack(key, number);
  set_stack(key, 0);
  key->stack_kind = (__u16)current->own_kind;
}

VERIFIED_ONCE int switch_between(__u64 left, __u64 entered, __u32 subject) {
  if (max_call_rows_per_event == 0) return 0;
  const __u32 thread = (__u32)bpf_get_current_pid_tgid();
  struct hl_current_stack* current = bpf_map_lookup_elem(&current_stacks, &thread);
  if (current) {
    /* The thread's own stack may get a new number, as PHP's does for each request. */
    if (current->coroutine != left) current->own_number = left;
    current->coroutine = entered != current->own_number ? entered : 0;
    return 0;
  }
  const struct hl_current_stack first = {entered, current_pid(), left, HL_UNKNOWN_STACK};
  if (bpf_map_update_elem(&current_stacks, &thread, &first, BPF_ANY) != 0)
    COUNT_LOSS(subject, map_full);
  return 0;
}

VERIFIED_ONCE int set_current_coroutine(__u64 coroutine, __u32 subject) {
  if (max_call_rows_per_event == 0) return 0;
  const __u32 thread = (__u32)bpf_get_current_pid_tgid();
  struct hl_current_stack* current = bpf_map_lookup_elem(&current_stacks, &thread);
  if (current) {
    current->coroutine = coroutine;
    return 0;
  }
  const struct hl_current_stack first = {.coroutine = coroutine, .pid = current_pid()};
  if (bpf_map_update_elem(&current_stacks, &thread, &first, BPF_ANY) != 0)
    COUNT_LOSS(subject, map_full);
  return 0;
}

static __always_inline void forget_stack_of(__u32 thread) {
  if (max_call_rows_per_event != 0) bpf_map_delete_elem(&current_stacks, &thread);
}

/* For a thread of a followed process that is about to run its first instruction. */
static __always_inline void start_on_own_stack(__u64 task, __u32 pid) {
  if (max_call_rows_per_event == 0) return;
  const __u32 thread = read_int(task, offsets.task_pid);
  const struct hl_current_stack own = {.pid = pid};
  bpf_map_update_elem(&current_stacks, &thread, &own, BPF_ANY);
}

/* A forked child goes on in the coroutine that forked it. */
static __always_inline void inherit_stack(__u64 child, __u32 pid) {
  if (max_call_rows_per_event == 0) return;
  __u32 thread = (__u32)bpf_get_current_pid_tgid();
  const struct hl_current_stack* parents = bpf_map_lookup_elem(&current_stacks, &thread);
  if (!parents) return;
  struct hl_current_stack same = *parents;
  same.pid = pid;
  thread = read_int(child, offsets.task_pid);
  bpf_map_update_elem(&current_stacks, &thread, &same, BPF_ANY);
}
