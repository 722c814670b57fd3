/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A walk gathers the frames of one stack. It lasts for one hit, and is kept in a map by its thread
 * for the same reasons as a recipe's workspace. */
#pragma once

#include <hookline_bpf/python_abi.h>
#include <hookline_bpf/stack_abi.h>

#include "operands.bpf.h"

/* What one round of a walk comes to. */
enum walk_outcome { WALK_GOES_ON, WALK_DONE, WALK_NOT_WANTED, WALK_BROKEN, WALK_HAS_NO_ROOM };

enum { CODE_BYTES = 256, WINDOW_BYTES = 2048, MOST_BYTES_BEFORE_TEXT = 32 };

struct python_walk {
  __u64 frame; /* the next one to read, or 0 */
  __u64 code_type;
  __u64 ends_in_generator; /* the last frame that was shown is a generator's, and has no caller */
  struct hl_python_layout layout;
  __u64 last_file; /* a string's address, and then the hash of its text */
  __u64 last_file_hash;
  struct hl_line_search search;
  __u64 window_start; /* the addresses of what `window` holds */
  __u64 window_end;
  __u64 frame_in_window;
  __u8 window[WINDOW_BYTES];
  __u8 code_bytes[CODE_BYTES];
  __u64 object[(MOST_BYTES_BEFORE_TEXT + HL_MAX_TEXT) / 8];
  __u64 chunk[CHUNK_BYTES / 8];
};

struct walk {
  struct hl_workspace work;
  struct hl_stack stack;
  __u32 number; /* of the stack, once it is stored */
  __u32 earlier_depth;
  __u64 earlier_frames[HL_MAX_FRAMES];
  struct hl_text_frame frame;
  __u64 key; /* room for a map's key, which the BPF stack lacks */
  struct python_walk python;
};

/* The collector sizes these two. */
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct walk);
} walks SEC(".maps");

HASH_MAP(text_frames, __u64, struct hl_text_frame, 1);

/* Linux 6.1 takes a map's key or value from another map, but not from a function's argument. A
 * function that needs that looks its walk up again. */
static __always_inline struct walk* this_walk(void) {
  const __u32 thread = (__u32)bpf_get_current_pid_tgid();
  return takes_stacks ? bpf_map_lookup_elem(&walks, &thread) : NULL;
}

/* The number of the stack that this hit has taken, or 0. */
static __always_inline __u32 stack_of_hit(void) {
  const struct walk* walk = this_walk();
  return walk ? walk->number : 0;
}

static __always_inline int add_frame(struct walk* walk, __u64 frame) {
  __u64 depth = walk->stack.depth;
  barrier_var(depth);
  if (depth >= HL_MAX_FRAMES) {
    walk->stack.ending = HL_DEEP_STACK;
    return WALK_DONE;
  }
  walk->stack.frames[depth] = frame;
  walk->stack.depth = depth + 1;
  return WALK_GOES_ON;
}

VERIFIED_ONCE int clear_text(struct hl_frame_text* text) {
  if (takes_stacks && text) {
    __builtin_memset(__builtin_assume_aligned(text, 8), 0, sizeof *text);
  }
  return 0;
}

/* Of a text that ends at a NUL. A null pointer is an empty text. Returns whether it was read. */
VERIFIED_ONCE int copy_frame_text(struct hl_frame_text* text, __u64 address) {
  if (!takes_stacks || !text) return false;
  clear_text(text);
  if (address == 0) return true;
  /* One more byte shows whether it goes on. That byte and the NUL fall on `length`. */
  const __s64 length = copy_string(text, HL_MAX_TEXT + 2, address);
  text->length = (__u32)length;
  return length >= 0;
}

/* Stores the walk's `frame` under its hash, which it leaves in the walk's `key`. Returns whether
 * there was room. */
VERIFIED_ONCE int store_text_frame(void) {
  struct walk* walk = this_walk();
  if (!walk) return false;
  const __u64* words = (const __u64*)&walk->frame;
  __u64 hash = hash_seed;
  for (__u64 word = 0; word < sizeof walk->frame / sizeof *words; ++word)
    hash = mix(hash, words[word]);
  walk->key = hash;
  return find_or_add(&text_frames, &walk->key, &walk->frame) != NULL;
}
