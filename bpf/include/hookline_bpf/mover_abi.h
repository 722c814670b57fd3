/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the guard on the mapping calls shares with the collector. Like abi.h, it is private and
 * has no version. */
#ifndef HOOKLINE_BPF_MOVER_ABI_H
#define HOOKLINE_BPF_MOVER_ABI_H

#include <linux/types.h>

/* The attach cookie of a guard's probe. The flag marks a probe that is just before a system call,
 * as opposed to the start of a function. HL_LOAD is the dynamic loader's own mmap. */
enum hl_mapping_call { HL_MMAP, HL_MUNMAP, HL_MREMAP, HL_MPROTECT, HL_LOAD };
enum { HL_AT_SYSTEM_CALL = 8 };

/* The cookie on a call of libc's `syscall`, whose first argument says which call it is. */
enum { HL_AT_CALL_OF_SYSCALL = 16 };

enum { HL_MOVE_TICKETS = 4096 };

/* A call that may replace code, make a copy of it executable, or load a library that does so. The
 * thread waits until the collector has put the ticket into hl_move_answers. */
struct hl_move {
  __u64 address; /* of what is replaced, or becomes executable */
  __u64 length;
  __u64 source; /* the address that mremap moves from, or the offset in mmap's file */
  __s32 file;   /* mmap's descriptor, or -1 */
  __u32 call;
  __u32 pid;
  __u32 thread;
  __u32 ticket;
  __u32 unused;
};

struct hl_move_answers {
  __u64 count;        /* it rises after each ticket */
  __u32 is_answering; /* no thread waits while this is 0 */
  __u32 tickets[HL_MOVE_TICKETS];
};

#endif
