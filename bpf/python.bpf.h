/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Follows CPython's chain of frames, one frame to a round of the walk.
 *
 * To name a frame takes many reads: three strings, the module's dict, and the line table up to the
 * instruction. That is done once for each instruction that is ever seen, and `known_frames` keeps
 * the result under a fingerprint.
 *
 * A code object can be freed, and another made at its address, so the address is not enough for
 * the fingerprint. From 3.12 each code object has a serial number. Before that, the fingerprint
 * takes in the texts of its name and its file, and the start of its line table. */
#pragma once

#include "walks.bpf.h"

enum { OWNED_BY_GENERATOR = 1, FIRST_OWNER_IN_C = 3, POINTER_TAGS = 7, PLAIN_HEADER_BYTES = 16 };
enum { MAX_LINE_CHUNKS = 2048, LINE_CHUNKS_IN_STRIDE = 32, MAX_GLOBALS_SEARCHED = 16 };
enum { SMALLEST_PAGE = 4096 };

/* The collector sizes it. */
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 1);
  __type(key, __u64);
  __type(value, __u64);
} known_frames SEC(".maps");

#define IN_FRAME(type, member)                                                 \
  (*(type*)&python->window[(python->frame_in_window + python->layout.member) & \
                           (WINDOW_BYTES - sizeof(type))])
#define IN_CODE(type, member) (*(type*)&python->code_bytes[python->layout.member & -sizeof(type)])

/* The read that may sleep comes second here. A kernel with hardened copies looks up the memory of
 * a large map for each such read, which takes several times as long as the read. */
static __always_inline bool read_into_walk(void* into, __u32 size, __u64 address) {
  return bpf_probe_read_user(into, size, (const void*)address) == 0 ||
         (may_sleep && read_memory(into, size, address));
}

/* Reads into the chunk. */
static __always_inline bool peek(struct python_walk* python, __u64 size, __u64 address) {
  barrier_var(size);
  return size <= CHUNK_BYTES && read_into_walk(python->chunk, (__u32)size, address);
}

static __always_inline __u64 ascii_text_of(const struct python_walk* python, __u64 string) {
  return string + python->layout.header_bytes + (python->layout.minor <= 11 ? 32 : 24);
}

/* Returns whether it was read. */
VERIFIED_ONCE int copy_python_text(struct python_walk* python, struct hl_frame_text* text,
                                   __u64 string) {
  enum { IS_COMPACT = 0x20, IS_ASCII = 0x40 };
  if (!takes_stacks || !python || !text) return false;
  clear_text(text);
  /* The length, the hash and the state. */
  if (!peek(python, 20, string + python->layout.header_bytes)) return false;
  const bool has_wide_state =
      python->layout.header_bytes != PLAIN_HEADER_BYTES && python->layout.minor >= 14;
  const __u64 state = python->chunk[2] >> (has_wide_state ? 6 : 0);
  text->width = state >> 2 & 7;
  __u64 size = python->chunk[0] * text->width;
  text->length = size > HL_MAX_TEXT ? HL_MAX_TEXT + 1 : (__u32)size;

  __u64 address = ascii_text_of(python, string);
  if ((state & (IS_COMPACT | IS_ASCII)) != (IS_COMPACT | IS_ASCII))
    address += python->layout.minor <= 11 ? 24 : 16;
  if (!(state & IS_COMPACT)) {
    if (!peek(python, 8, address)) return false;
    address = python->chunk[0];
  }
  if (size > HL_MAX_TEXT) size = HL_MAX_TEXT;
  barrier_var(size);
  return size <= HL_MAX_TEXT && read_into_walk(text->bytes, (__u32)size, address);
}

/* Returns whether that entry of a dict is __name__. If so, and its value is a string, the text is
 * copied. `entry` is the address of its key, which its value follows. */
VERIFIED_ONCE int copy_if_module_name(struct python_walk* python, struct hl_frame_text* text,
                                      __u64 entry) {
  enum { FLAGS_AFTER_HEADER_OF_TYPE = 152, IS_STRING_TYPE = 1 << 28 };
  const __u64 dunder_name = 0x5f5f656d616e5f5fULL;
  if (!takes_stacks || !python || !peek(python, 16, entry) || python->chunk[0] == 0) return false;
  const __u64 value = python->chunk[1];
  if (!peek(python, 9, ascii_text_of(python, python->chunk[0])) ||
      python->chunk[0] != dunder_name || (python->chunk[1] & 0xff) != 0)
    return false;
  const __u64 header_bytes = python->layout.header_bytes;
  if (peek(python, 8, value + header_bytes - 8) &&
      peek(python, 8, python->chunk[0] + header_bytes + FLAGS_AFTER_HEADER_OF_TYPE) &&
      python->chunk[0] & IS_STRING_TYPE && !copy_python_text(python, text, value))
    clear_text(text);
  return true;
}

/* Leaves the text empty if the frame's globals have no __name__ among their first entries. */
VERIFIED_ONCE int copy_module_name(struct python_walk* python, struct hl_frame_text* text) {
  if (!takes_stacks || !python) return 0;
  clear_text(text);
  if (!peek(python, 8, IN_FRAME(__u64, globals) + python->layout.header_bytes + 16)) return 0;
  __u64 entry = python->chunk[0];
  if (!peek(python, 40, entry)) return 0;

  /* A table of indices precedes the entries. An entry may begin with its key's hash. */
  __u64 count = 0;
  __u64 stride = 24;
  if (python->layout.minor >= 11) {
    count = python->chunk[3];
    if ((python->chunk[1] >> 16 & 0xff) != 0) stride = 16;
    entry += 32 + (1ULL << (python->chunk[1] >> 8 & 63));
  } else {
    const __u64 slots = python->chunk[1];
    count = python->chunk[4];
    entry += 40 + slots * (slots <= 0xff ? 1 : slots <= 0xffff ? 2 : 4);
  }
  entry += stride - 16;
  for (__u64 done = 0; done < MAX_GLOBALS_SEARCHED && done < count; ++done, entry += stride) {
    if (copy_if_module_name(python, text, entry)) break;
  }
  return 0;
}

/* These three return 1 once the search has its answer. */
VERIFIED_ONCE int search_byte(struct hl_line_search* search, __u32 byte) {
  return !takes_stacks || !search || hl_take_line_byte(search, (__u8)byte);
}

VERIFIED_ONCE int search_chunk(struct python_walk* python, __u64 address, __u64 end) {
  if (!takes_stacks || !python) return 1;
  if (address >= end) {
    python->search.line = hl_line_past_table(&python->search);
    return 1;
  }
  const __u64 size = end - address > CHUNK_BYTES ? CHUNK_BYTES : end - address;
  if (!peek(python, size, address)) {
    python->search.line = 0;
    return 1;
  }
  for (__u64 at = 0; at < CHUNK_BYTES && at < size; ++at) {
    if (search_byte(&python->search, ((const __u8*)python->chunk)[at])) return 1;
  }
  return 0;
}

VERIFIED_ONCE int search_chunks(struct python_walk* python, __u64 address, __u64 end) {
  if (!takes_stacks) return 1;
  for (__u64 done = 0; done < LINE_CHUNKS_IN_STRIDE; ++done) {
    if (search_chunk(python, address + done * CHUNK_BYTES, end)) return 1;
  }
  return 0;
}

/* Of the instruction at the search's offset. It is 0 if it has none, or if the table is too long.
 */
static __always_inline __u32 find_line(struct python_walk* python) {
  struct hl_line_search* search = &python->search;
  *search = (struct hl_line_search){
      .offset = search->offset, .line = IN_CODE(__u32, first_line), .minor = python->layout.minor};
  if ((__s64)search->offset < 0) return search->line; /* the frame has not started */
  const __u64 table = IN_CODE(__u64, line_table) + python->layout.header_bytes;
  if (!peek(python, 8, table)) return 0;
  const __u64 start = table + 16;
  const __u64 end = start + python->chunk[0];
  for (__u64 done = 0; done < MAX_LINE_CHUNKS; done += LINE_CHUNKS_IN_STRIDE) {
    if (search_chunks(python, start + done * CHUNK_BYTES, end)) return search->line;
  }
  return 0;
}

/* Fills in the walk's `frame`. Returns whether it could be read. */
VERIFIED_ONCE int describe_python_frame(struct walk* walk) {
  if (!takes_stacks || !walk) return false;
  struct python_walk* python = &walk->python;
  if (!copy_python_text(python, &walk->frame.name, IN_CODE(__u64, name)) ||
      !copy_python_text(python, &walk->frame.file, IN_CODE(__u64, file)))
    return false;
  copy_module_name(python, &walk->frame.scope);
  walk->frame.line = find_line(python);
  return true;
}

/* Adds a string or a bytes object to the hash. It has its length at `address`, and its contents
 * `distance` bytes later. A read costs more than its bytes do, so one read takes both, and with
 * them whatever follows a short object. */
VERIFIED_ONCE int hash_object(struct python_walk* python, __u64 address, __u64 distance,
                              __u64 most_bytes, __u64* hash) {
  if (!takes_stacks || !python || !hash) return 0;
  __u64 size = distance + most_bytes;
  barrier_var(size);
  if (size > sizeof python->object) return 0;
  if (!read_into_walk(python->object, (__u32)size, address)) {
    size = SMALLEST_PAGE - address % SMALLEST_PAGE;
    barrier_var(size);
    if (size > sizeof python->object || !read_into_walk(python->object, (__u32)size, address))
      return 0;
  }
  const __u64 length = python->object[0] < most_bytes ? python->object[0] : most_bytes;
  const __u64* words = &python->object[distance == MOST_BYTES_BEFORE_TEXT ? 4 : 2];
  __u64 mixed = mix(*hash, python->object[0]);
  for (__u64 word = 0; word < HL_MAX_TEXT / 8 && word * 8 < length; ++word) {
    const __u64 bytes_left = length - word * 8;
    if (bytes_left < 8) {
      mixed = mix(mixed, words[word] << (64 - 8 * bytes_left));
      break;
    }
    mixed = mix(mixed, words[word]);
  }
  *hash = mixed;
  return 0;
}

/* Adds what tells a code object with no serial number from an earlier one at the same address. */
static __always_inline void hash_contents_of_code(struct python_walk* python, __u64* hash) {
  const __u64 header_bytes = python->layout.header_bytes;
  const __u64 file = IN_CODE(__u64, file);
  if (file != python->last_file) {
    python->last_file = file;
    python->last_file_hash = 0;
    hash_object(python, file + header_bytes, MOST_BYTES_BEFORE_TEXT, HL_MAX_TEXT,
                &python->last_file_hash);
  }
  *hash = mix(*hash, python->last_file_hash);
  hash_object(python, IN_CODE(__u64, name) + header_bytes, MOST_BYTES_BEFORE_TEXT, CHUNK_BYTES,
              hash);
  hash_object(python, IN_CODE(__u64, line_table) + header_bytes, 16, CHUNK_BYTES, hash);
}

/* Brings the next frame into the window. From 3.11 a thread's frames lie side by side, each after
 * its caller, so one read of what precedes a frame serves many. Before that they often do. */
static __always_inline bool bring_frame(struct python_walk* python) {
  const bool is_object = python->layout.minor <= 10;
  const __u64 frame = python->frame;
  const __u64 end =
      frame + ((is_object ? python->layout.instruction : python->layout.owner) | 7U) + 1;
  if (frame < python->window_start || end > python->window_end) {
    __u64 start = frame - frame % SMALLEST_PAGE;
    if (end - start > WINDOW_BYTES) start = end - WINDOW_BYTES;
    __u64 size = end - start;
    barrier_var(size);
    if (size > WINDOW_BYTES || !read_into_walk(python->window, (__u32)size, start)) return false;
    python->window_start = start;
    python->window_end = end;
  }
  python->frame_in_window = frame - python->window_start;
  return true;
}

enum python_frame { SHOWN_FRAME, HIDDEN_FRAME, UNREADABLE_FRAME };

/* Reads the next frame and its code, and leaves the instruction's offset in the search. A frame is
 * hidden where Python's own traceback hides it: if it stands for C code, or is still being set up.
 */
VERIFIED_ONCE int read_python_frame(struct python_walk* python) {
  if (!takes_stacks || !python) return UNREADABLE_FRAME;
  const struct hl_python_layout* layout = &python->layout;
  const bool is_object = layout->minor <= 10;
  if (!bring_frame(python)) return UNREADABLE_FRAME;
  python->frame = IN_FRAME(__u64, caller);
  if (!is_object && IN_FRAME(__u8, owner) >= FIRST_OWNER_IN_C) return HIDDEN_FRAME;

  const __u64 code = IN_FRAME(__u64, code) & ~(__u64)POINTER_TAGS;
  const __u32 code_size = is_object ? layout->line_table + 8U : layout->bytecode;
  if (!read_into_walk(python->code_bytes, code_size, code) ||
      *(__u64*)&python->code_bytes[(layout->header_bytes - 8) & 0xf8] != python->code_type)
    return UNREADABLE_FRAME;
  if (is_object) {
    python->search.offset = (__u64)((__s64)IN_FRAME(__s32, instruction) * (layout->minor - 8));
    return SHOWN_FRAME;
  }

  __u64 bytecode = code + layout->bytecode;
  if (layout->copies != 0) {
    if (!peek(python, 8, IN_CODE(__u64, copies) + 8 + 8ULL * IN_FRAME(__u32, copy_number)))
      return UNREADABLE_FRAME;
    bytecode = python->chunk[0];
  }
  python->search.offset = IN_FRAME(__u64, instruction) - bytecode;
  return IN_FRAME(__u8, owner) != OWNED_BY_GENERATOR &&
                 (__s64)python->search.offset < 2LL * IN_CODE(__s32, first_traceable)
             ? HIDDEN_FRAME
             : SHOWN_FRAME;
}

/* A coroutine counts as one. Before 3.11 the code's flags tell, which precede its first line. */
static __always_inline bool is_of_generator(const struct python_walk* python) {
  enum { FLAGS_OF_GENERATORS = 0x20 | 0x80 | 0x200 };
  if (python->layout.minor >= 11) return IN_FRAME(__u8, owner) == OWNED_BY_GENERATOR;
  const __u32 flags = *(__u32*)&python->code_bytes[(python->layout.first_line - 4) & 0xfc];
  return (flags & FLAGS_OF_GENERATORS) != 0;
}

/* Returns a walk_outcome. */
VERIFIED_ONCE int add_python_frame(struct walk* walk) {
  if (!takes_stacks || !walk) return WALK_BROKEN;
  struct python_walk* python = &walk->python;
  const int kind = read_python_frame(python);
  if (kind != SHOWN_FRAME) return kind == HIDDEN_FRAME ? WALK_GOES_ON : WALK_BROKEN;
  python->ends_in_generator = python->frame == 0 && is_of_generator(python);

  const __u64 version = python->layout.version != 0 ? IN_CODE(__u32, version) : 0;
  __u64 fingerprint = mix(hash_seed, IN_FRAME(__u64, code) | POINTER_TAGS);
  fingerprint = mix(fingerprint, IN_FRAME(__u64, globals));
  fingerprint = mix(fingerprint, version << 32 | walk->stack.subject);
  fingerprint = mix(fingerprint, python->search.offset << 32 | IN_CODE(__u32, first_line));
  if (version == 0) hash_contents_of_code(python, &fingerprint);
  const __u64* known = bpf_map_lookup_elem(&known_frames, &fingerprint);
  if (known) return add_frame(walk, *known);

  if (!describe_python_frame(walk)) return WALK_BROKEN;
  if (!store_text_frame()) return WALK_HAS_NO_ROOM;
  const __u64 frame = walk->key;
  bpf_map_update_elem(&known_frames, &fingerprint, &frame, BPF_ANY);
  return add_frame(walk, frame);
}
