/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The steps of a recipe. Like abi.h, this layout is private and has no version.
 *
 * A USDT probe is handed its arguments. A probe in the middle of a function has to work them out:
 * it follows pointers, compares counters, and decides whether the hit is an event at all. A recipe
 * is the small program that does so. collector/binary/code/recipe.h writes one, and recipes.bpf.h
 * runs it. It can read the process, and write nothing but its own words and notes. */
#ifndef HOOKLINE_BPF_RECIPE_ABI_H
#define HOOKLINE_BPF_RECIPE_ABI_H

#include <hookline_bpf/abi.h>

enum {
  HL_MAX_STEPS = 65536, /* of all distinct recipes */
  HL_MAX_NOTES = 16384,
  HL_STEPS_IN_STRIDE = 32,
  HL_STEP_BUDGET = HL_STEPS_IN_STRIDE * HL_STEPS_IN_STRIDE /* for one hit */
};

/* What the words of a workspace are for. The first ones are the site's arguments. */
enum {
  HL_RECIPE_RESULTS = 4,
  HL_NOTE_WORD = HL_RECIPE_RESULTS, /* the first of a note that is kept or taken */
  HL_NOTE_WORDS = 3,
  HL_ZERO_WORD = HL_NOTE_WORD + HL_NOTE_WORDS,
  HL_SHIFT_WORD, /* what the loader added to the file's addresses */
  HL_FIRST_FREE_WORD,
  HL_RECIPE_WORDS = 32,
  HL_WAIT_WORD = HL_NOTE_WORD + 1 /* where the recipe of a lock's holder leaves a time */
};

/* A step's operand is its word `right` plus its constant. */
enum hl_operation {
  /* into = left OP operand */
  HL_ADD,
  HL_SUBTRACT,
  HL_MULTIPLY,
  HL_AND,
  HL_SHIFT_LEFT,
  HL_SHIFT_RIGHT,
  /* These go on at `target` if left compares so with the operand, without a sign. */
  HL_IF_EQUAL,
  HL_IF_NOT_EQUAL,
  HL_IF_BELOW,
  HL_IF_NOT_BELOW,

  HL_GET_REGISTER, /* into = the word of pt_regs with the operand's number */
  HL_GET_TIME,     /* into = the collector's monotonic clock, in nanoseconds */
  HL_GET_THREAD,   /* into = the thread's number, as its own process sees it. Only for a stack */
  HL_READ,         /* into = the `size` bytes at the operand */
  HL_KEEP_NOTE,    /* for this thread, under the operand */
  HL_TAKE_NOTE,    /* into = whether there was one. It is gone then, and a missing one is zeros */
  HL_STOP          /* with the operand for an outcome */
};

enum hl_outcome {
  HL_GOES_ON,
  HL_IS_EVENT,
  HL_IS_NO_EVENT,
  HL_CANNOT_READ,
  HL_HAS_NO_ROOM,
  /* The recipe of a stack hands over its results with these, and goes on afterwards. */
  HL_GIVES_ADDRESS,
  HL_GIVES_TEXTS,        /* the addresses of a scope, a name and a file, and then a line */
  HL_GIVES_PYTHON_FRAMES /* the innermost frame, the type of code, and an hl_python_layout */
};

struct hl_step {
  __s64 constant;
  __u16 target; /* counted from the recipe's first step */
  __u8 operation;
  __u8 into;
  __u8 left;
  __u8 right;
  __u8 size;
  __u8 unused;
};

struct hl_workspace {
  __u64 words[HL_RECIPE_WORDS];
  __u32 first_step;
  __u16 next; /* counted from first_step */
  __u16 event;
};

/* A note carries values from one hit to a later one on the same thread. */
struct hl_note_key {
  __u64 name;
  __u32 thread;
  __u32 subject;
};

struct hl_note {
  __u64 words[HL_NOTE_WORDS];
  __u32 event; /* of the site that kept it. A suspension of that event makes it stale */
  __u32 is_of_first_thread;
};

/* The result of an operation before HL_GET_REGISTER. That of a comparison is 0 or 1. */
static inline __u64 hl_compute(__u8 operation, __u64 left, __u64 operand) {
  switch (operation) {
    case HL_ADD: return left + operand;
    case HL_SUBTRACT: return left - operand;
    case HL_MULTIPLY: return left * operand;
    case HL_AND: return left & operand;
    case HL_SHIFT_LEFT: return left << (operand & 63U);
    case HL_SHIFT_RIGHT: return left >> (operand & 63U);
    case HL_IF_EQUAL: return left == operand ? 1 : 0;
    case HL_IF_NOT_EQUAL: return left != operand ? 1 : 0;
    case HL_IF_BELOW: return left < operand ? 1 : 0;
    default: return left >= operand ? 1 : 0;
  }
}

HL_ASSERT(HL_MAX_STEPS <= 1 << 16, "a site has 16 bits for where a stack's recipe starts");
HL_ASSERT(sizeof(struct hl_step) == 16, "no hidden padding");
HL_ASSERT(sizeof(struct hl_note_key) == 16, "a key must have no hidden padding");

#endif
