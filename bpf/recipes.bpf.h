/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Runs a site's recipe (recipe_abi.h), which leaves the site's arguments in the thread's workspace.
 *
 * A workspace lasts for one hit. It is in a map because the stack has no room for it, and is keyed
 * by the thread because a probe can be preempted. */
#pragma once

#include "operands.bpf.h"
#include "tasks.bpf.h"

#ifdef __TARGET_ARCH_arm64
enum { INSTRUCTION_POINTER = 32 };
#else
enum { INSTRUCTION_POINTER = 16 };
#endif

static const struct hl_workspace empty_workspace;

#define WORD(number) work->words[(number) & (HL_RECIPE_WORDS - 1)]

static __always_inline int keep_note(const struct hl_workspace* work,
                                     const struct hl_note_key* key) {
  /* Linux 6.1 takes a map's value from the stack, but not from a function's argument. */
  struct hl_note note = {.event = work->event,
                         .is_of_first_thread = key->thread == bpf_get_current_pid_tgid() >> 32U};
  __builtin_memcpy(note.words, &work->words[HL_NOTE_WORD], sizeof note.words);
  return bpf_map_update_elem(&notes, key, &note, BPF_ANY) == 0 ? HL_GOES_ON : HL_HAS_NO_ROOM;
}

static __always_inline bool take_note(struct hl_workspace* work, const struct hl_note_key* key) {
  __u64* into = &work->words[HL_NOTE_WORD];
  const struct hl_note* note = bpf_map_lookup_elem(&notes, key);
  if (!note) {
    __builtin_memset(into, 0, sizeof note->words);
    return false;
  }
  __builtin_memcpy(into, note->words, sizeof note->words);
  bpf_map_delete_elem(&notes, key);
  return true;
}

/* Returns an hl_outcome. */
VERIFIED_ONCE int take_step(registers_t* registers, struct hl_workspace* work, __u32 subject) {
  if (!work) return HL_CANNOT_READ;
  const __u32 position = work->first_step + work->next++;
  const struct hl_step* step = bpf_map_lookup_elem(&steps, &position);
  if (!step) return HL_CANNOT_READ;
  const __u64 operand = WORD(step->right) + (__u64)step->constant;
  const __u8 operation = step->operation;
  __u64 result = 0;
  if (operation < HL_GET_REGISTER) {
    result = hl_compute(operation, WORD(step->left), operand);
    if (operation >= HL_IF_EQUAL) {
      if (result) work->next = step->target;
      return HL_GOES_ON;
    }
  } else if (operation == HL_GET_REGISTER) {
    result = read_register(registers, (__u32)operand);
  } else if (operation == HL_GET_TIME) {
    result = clock_ns();
  } else if (takes_stacks && operation == HL_GET_THREAD) {
    result = own_tid();
  } else if (operation == HL_READ) {
    __u64 size = step->size;
    barrier_var(size);
    if (size > sizeof result || !read_memory(&result, (__u32)size, operand)) return HL_CANNOT_READ;
  } else if (operation == HL_STOP) {
    return (int)operand;
  } else {
    const struct hl_note_key key = {operand, (__u32)bpf_get_current_pid_tgid(), subject};
    if (operation == HL_KEEP_NOTE) return keep_note(work, &key);
    result = take_note(work, &key);
  }
  WORD(step->into) = result;
  return HL_GOES_ON;
}

VERIFIED_ONCE int take_stride(registers_t* registers, struct hl_workspace* work, __u32 subject) {
  for (int done = 0; done < HL_STEPS_IN_STRIDE; ++done) {
    const int outcome = take_step(registers, work, subject);
    if (outcome != HL_GOES_ON) return outcome;
  }
  return HL_GOES_ON;
}

/* Returns whether the hit is an event. Call close_workspace afterwards in either case. */
VERIFIED_ONCE int follow_recipe(registers_t* registers, const struct hl_site* site, __u32 subject) {
  if (!site) return false;
  const __u32 thread = (__u32)bpf_get_current_pid_tgid();
  bpf_map_update_elem(&workspaces, &thread, &empty_workspace, BPF_ANY);
  struct hl_workspace* work = bpf_map_lookup_elem(&workspaces, &thread);
  int outcome = HL_HAS_NO_ROOM;
  if (work) {
    work->first_step = site->first_step;
    work->event = site->event;
    work->words[HL_SHIFT_WORD] = read_register(registers, INSTRUCTION_POINTER) - site->address;
    outcome = HL_GOES_ON;
    for (int done = 0; done < HL_STEP_BUDGET / HL_STEPS_IN_STRIDE && outcome == HL_GOES_ON; ++done)
      outcome = take_stride(registers, work, subject);
  }
  if (outcome == HL_IS_EVENT) return true;
  if (outcome == HL_HAS_NO_ROOM) {
    COUNT_LOSS(subject, map_full);
  } else if (outcome != HL_IS_NO_EVENT) {
    COUNT_LOSS(subject, unreadable);
  }
  return false;
}

static __always_inline void close_workspace(void) {
  const __u32 thread = (__u32)bpf_get_current_pid_tgid();
  bpf_map_delete_elem(&workspaces, &thread);
}
