/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The guard on the mapping calls, in a process that may move its own code. It holds back a call
 * that would put a copy of the code to use, until the collector has taken the breakpoints out of
 * that copy. In other processes it holds back only the loader, until the collector knows whether
 * the next library is a mover. collector/sources/uprobe/movers/guard.h describes the whole
 * mechanism. */
#pragma once

#include <hookline_bpf/mover_abi.h>

#include "operands.bpf.h"
#include "scope.bpf.h"

enum { MOVES_BYTES = 64 * 1024, MOST_TURNS = 1 << 23 };

/* These run from the last answer to anybody, since a crowd of waiting threads slows the answers. */
enum { MOVE_PATIENCE_NS = 2000000000, LOAD_PATIENCE_NS = 1000000000 };

enum { RIGHT_TO_EXECUTE = 4, MAP_AT_ADDRESS = 0x10, MAP_WITHOUT_FILE = 0x20, REMAP_AT_ADDRESS = 2 };
enum { MAPPINGS_ARE_BUSY = -16, HUGE_PAGE_BYTES = 2 << 20 };

/* A JIT compiler makes new code executable without end, so only its first such calls wait. */
enum { MOST_SMALL_WAITS = 32, MOST_LARGE_WAITS = 256 };

/* The words of pt_regs that hold a call's arguments and the stack pointer, and the numbers of the
 * system calls. */
#ifdef __TARGET_ARCH_arm64
enum { FIRST, SECOND, THIRD, FOURTH, FIFTH, SIXTH, SEVENTH, STACK_POINTER = 31 };
enum { FOURTH_OF_SYSTEM_CALL = FOURTH };
enum {
  NUMBER_OF_MMAP = 222,
  NUMBER_OF_MUNMAP = 215,
  NUMBER_OF_MREMAP = 216,
  NUMBER_OF_MPROTECT = 226
};
#else
enum { SIXTH = 8, FIFTH, FOURTH = 11, THIRD, SECOND, FIRST, STACK_POINTER = 19 };
enum { FOURTH_OF_SYSTEM_CALL = 7 };
enum { NUMBER_OF_MMAP = 9, NUMBER_OF_MUNMAP = 11, NUMBER_OF_MREMAP = 25, NUMBER_OF_MPROTECT = 10 };
#endif

struct call_arguments {
  __u64 first, second, third, fourth, fifth, sixth;
};

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, MOVES_BYTES);
} moves SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct hl_move_answers);
} move_answers SEC(".maps");

__u32 last_move_ticket = 0;

/* Nearly every load is harmless. So once one has waited in vain, as for a collector that is
 * frozen with its siblings, no other waits until there have been this many answers. */
__u64 answers_before_next_load = 0;

static __always_inline const volatile struct hl_move_answers* answers_if_any(void) {
  const __u32 only = 0;
  const volatile struct hl_move_answers* answers = bpf_map_lookup_elem(&move_answers, &only);
  return answers && answers->is_answering ? answers : NULL;
}

static __always_inline __u64 answers_given(void) {
  const volatile struct hl_move_answers* answers = answers_if_any();
  return answers ? answers->count : 0;
}

static __always_inline bool awaits_answer(__u32 ticket) {
  const volatile struct hl_move_answers* answers = answers_if_any();
  return answers && answers->tickets[ticket % HL_MOVE_TICKETS] != ticket;
}

static long note_file_code(void* task __attribute__((unused)), void* vma, __u64* found) {
  *found = read_word((__u64)vma, offsets.vma_file) != 0 &&
           (read_word((__u64)vma, offsets.vma_flags) & RIGHT_TO_EXECUTE) != 0;
  return 0;
}

/* While another thread changes the mappings, the answer is left to the collector. */
static __always_inline bool may_be_file_code(__u64 address) {
  __u64 found = false;
  return bpf_find_vma(bpf_get_current_task_btf(), address, note_file_code, &found, 0) ==
             MAPPINGS_ARE_BUSY ||
         found;
}

/* A program that moves all its segments at once starts before its code, and ends after it. */
static __always_inline bool may_cover_file_code(const struct hl_move* move) {
  return may_be_file_code(move->address) || may_be_file_code(move->address + move->length / 2) ||
         may_be_file_code(move->address + move->length - 1);
}

static __always_inline bool may_wait_for_new_code(const struct hl_move* move) {
  struct hl_process* process = bpf_map_lookup_elem(&followed, &move->pid);
  if (!process || process->waits_for_new_code >=
                      (move->length < HUGE_PAGE_BYTES ? MOST_SMALL_WAITS : MOST_LARGE_WAITS))
    return false;
  ++process->waits_for_new_code;
  return true;
}

/* Fills in the rest of the move, and says whether it must wait. */
static __always_inline bool must_wait(const struct call_arguments* given, struct hl_move* move) {
  const __u64 flags = given->fourth;
  move->address = given->first;
  move->length = given->second;
  if (move->call == HL_MPROTECT)
    return (given->third & RIGHT_TO_EXECUTE) != 0 && may_wait_for_new_code(move);
  if (move->call == HL_LOAD) {
    move->file = (__s32)given->fifth;
    return (given->third & RIGHT_TO_EXECUTE) != 0 && move->file >= 0 &&
           answers_given() >= answers_before_next_load;
  }
  if (move->call == HL_MREMAP) {
    if (!(flags & REMAP_AT_ADDRESS)) return false;
    move->source = given->first;
    move->length = given->third;
    move->address = given->fifth;
  } else if (move->call == HL_MMAP) {
    if (!(flags & MAP_AT_ADDRESS)) return false;
    if (!(flags & MAP_WITHOUT_FILE)) {
      move->file = (__s32)given->fifth;
      move->source = given->sixth;
      if ((given->third & RIGHT_TO_EXECUTE) != 0 && may_wait_for_new_code(move)) return true;
    }
  }
  return may_cover_file_code(move);
}

/* Just before the call instruction. */
static __always_inline __u64 seventh_argument(const __u64* words) {
#ifdef __TARGET_ARCH_arm64
  return words[SEVENTH];
#else
  __u64 on_stack = 0;
  bpf_copy_from_user(&on_stack, sizeof on_stack, (const void*)words[STACK_POINTER]);
  return on_stack;
#endif
}

/* Returns false if it is no mapping call. */
static __always_inline bool read_call(const __u64* words, __u32 cookie, __u32* call,
                                      struct call_arguments* given) {
  /* All are read first, since the verifier allows only constant offsets into the registers. */
  const volatile __u64 passed[] = {words[FIRST],
                                   words[SECOND],
                                   words[THIRD],
                                   words[FOURTH],
                                   words[FIFTH],
                                   words[SIXTH],
                                   words[FOURTH_OF_SYSTEM_CALL]};
  if (cookie != HL_AT_CALL_OF_SYSCALL) {
    const __u64 fourth = cookie & HL_AT_SYSTEM_CALL ? passed[6] : passed[3];
    *given = (struct call_arguments){passed[0], passed[1], passed[2], fourth, passed[4], passed[5]};
    *call = cookie % HL_AT_SYSTEM_CALL;
    return true;
  }
  *given = (struct call_arguments){passed[1], passed[2], passed[3],
                                   passed[4], passed[5], seventh_argument(words)};
  switch ((__u32)passed[0]) {
    case NUMBER_OF_MMAP: *call = HL_MMAP; return true;
    case NUMBER_OF_MUNMAP: *call = HL_MUNMAP; return true;
    case NUMBER_OF_MREMAP: *call = HL_MREMAP; return true;
    case NUMBER_OF_MPROTECT: *call = HL_MPROTECT; return true;
    default: return false;
  }
}

struct wait {
  __u64 patience_ns;
  __u64 since_ns;
  __u64 answers; /* at that time */
  __u64 stack;
  __u32 ticket;
};

/* BPF cannot sleep until it is woken. Reading through the task is a point where even a kernel
 * without preemption lets the collector have this processor. */
static long take_turn(__u32 turn __attribute__((unused)), struct wait* wait) {
  __u8 byte = 0;
  bpf_copy_from_user_task(&byte, sizeof byte, (const void*)wait->stack, bpf_get_current_task_btf(),
                          0);
  const __u64 now_ns = bpf_ktime_get_ns(), answers = answers_given();
  if (answers != wait->answers) {
    wait->answers = answers;
    wait->since_ns = now_ns;
  }
  return !awaits_answer(wait->ticket) || now_ns - wait->since_ns > wait->patience_ns;
}

SEC("uprobe")
int on_mapping_call(registers_t* registers) {
  const __u64* words = (const __u64*)registers;
  struct call_arguments given = {};
  struct hl_move move = {.file = -1, .pid = current_pid()};
  if (!read_call(words, (__u32)bpf_get_attach_cookie(registers), &move.call, &given) ||
      !must_wait(&given, &move) || !answers_if_any())
    return 0;
  move.thread = visible_tid(bpf_get_current_task());
  move.ticket = __sync_fetch_and_add(&last_move_ticket, 1) + 1;
  struct wait wait = {.patience_ns = move.call == HL_LOAD ? LOAD_PATIENCE_NS : MOVE_PATIENCE_NS,
                      .since_ns = bpf_ktime_get_ns(),
                      .answers = answers_given(),
                      .stack = words[STACK_POINTER],
                      .ticket = move.ticket};
  if (bpf_ringbuf_output(&moves, &move, sizeof move, 0) != 0) return 0;
  bpf_loop(MOST_TURNS, take_turn, &wait, 0);
  /* It is read first, so an answer that comes just now is still one more. */
  const __u64 given_so_far = answers_given();
  if (move.call == HL_LOAD && awaits_answer(move.ticket))
    answers_before_next_load = given_so_far + 1;
  return 0;
}
