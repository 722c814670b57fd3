/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The stacks that --stacks records. Like abi.h, this layout is private and has no version.
 * stacks.bpf.h explains how they are taken. */
#ifndef HOOKLINE_BPF_STACK_ABI_H
#define HOOKLINE_BPF_STACK_ABI_H

#include <hookline_bpf/abi.h>

enum {
  HL_MAX_FRAMES = 128,         /* of one stack */
  HL_MAX_STACKS = 16384,       /* distinct ones, of all processes */
  HL_STACKS_FOR_PAUSES = 1024, /* the part of those that only slow pauses may take */
  HL_MAX_TEXT_FRAMES = 32768,  /* distinct ones, of all processes */
  HL_MAX_STACK_COUNTS = 65536, /* pairs of a row and a stack, of all live processes */
  HL_MAX_WALKS = 256           /* threads that are taking a stack at the same moment */
};

/* The namer of a stack whose frames are addresses in the process. Other stacks have the number of
 * the runtime's file, whose own code in the collector knows what their frames mean. */
enum { HL_NATIVE_NAMER = 0 };

/* The bytes after the text are zero. */
struct hl_frame_text {
  char bytes[HL_MAX_TEXT];
  __u32 length; /* in bytes. It is more than the bytes hold if the text went on */
  __u32 width;  /* the bytes of each character: 1, 2 or 4. It is 0 for UTF-8 */
};

/* A frame of an interpreter. Its texts are copies, so it outlasts the process's own objects. */
struct hl_text_frame {
  struct hl_frame_text scope; /* the module or the class */
  struct hl_frame_text name;
  struct hl_frame_text file;
  __u64 line; /* 0 if it is not known */
};

enum hl_stack_ending { HL_WHOLE_STACK, HL_DEEP_STACK, HL_BROKEN_STACK };

struct hl_stack {
  __u64 first_taken_ns;
  __u32 subject; /* that took it first */
  __u32 namer;
  __u16 ending;
  __u16 has_texts; /* so each frame is the key of an hl_text_frame, and otherwise an address */
  __u32 first;     /* the frames before this one are not part of it */
  __u64 depth;
  __u64 frames[HL_MAX_FRAMES]; /* the innermost first */
};

struct hl_stack_key {
  __u64 labels; /* these three are those of its row */
  __u32 subject;
  __u32 event;
  __u32 stack;     /* its number, which is never 0 */
  __u32 is_holder; /* of the lock that the row's events waited for */
};

struct hl_stack_count {
  __u64 count;
  __u64 total_ns;
};

HL_ASSERT(sizeof(struct hl_text_frame) % 8 == 0, "it is hashed by the word");
HL_ASSERT(sizeof(struct hl_stack_key) == 24, "a key must have no hidden padding");

#endif
