/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What python.bpf.h must know of CPython. Like abi.h, this layout is private and has no version. */
#ifndef HOOKLINE_BPF_PYTHON_ABI_H
#define HOOKLINE_BPF_PYTHON_ABI_H

#include <hookline_bpf/abi.h>

/* All but the first two members are offsets. One that a version lacks is 0. */
struct hl_python_layout {
  __u8 minor;
  __u8 header_bytes; /* of every object */

  /* In a frame. */
  __u8 caller;
  __u8 code;
  __u8 globals;
  __u8 instruction; /* a pointer from 3.11, and before that an index */
  __u8 owner;
  __u8 copy_number; /* which of the code's copies of its bytecode the frame runs */

  /* In a code object. */
  __u8 first_line;
  __u8 file;
  __u8 name;
  __u8 line_table;
  __u8 bytecode;
  __u8 first_traceable;
  __u8 version;
  __u8 copies; /* a free-threaded build has one for each thread */
};

HL_ASSERT(sizeof(struct hl_python_layout) == 16, "a recipe hands it over in two words");

/* Finds the line of an instruction, as a code object's line table is fed to it byte by byte. It
 * starts with `minor`, `offset` and the code's first line, and zeros for the rest. */
struct hl_line_search {
  __u64 offset; /* of the instruction, in bytes */
  __u64 covered_bytes;
  __u32 line;
  __u32 number; /* the part of a long change of line that has been read */
  __u8 minor;
  __u8 awaits_change;
  __u8 number_bits;
};

/* A table of 3.9 or 3.10 has pairs of bytes: a length of code, and a change of line. In 3.9 the
 * change follows that code. In 3.10 it comes before it, and -128 says that the code has no line. */
static inline int hl_take_byte_of_pair(struct hl_line_search* search, __u8 byte) {
  search->awaits_change ^= 1U;
  if (search->awaits_change) {
    search->covered_bytes += byte;
    return search->minor == 9 && search->covered_bytes > search->offset;
  }
  const int has_line = search->minor == 9 || byte != 0x80;
  if (has_line) search->line += byte < 0x80 ? byte : byte - 0x100U;
  if (search->minor == 9 || search->covered_bytes <= search->offset) return 0;
  if (!has_line) search->line = 0;
  return 1;
}

/* From 3.11, only the first byte of an entry has its top bit set. That byte holds the entry's form
 * and the length of its code. Two forms go on with a change of line, six bits to a byte, whose
 * lowest bit is its sign. The other bytes are columns. */
static inline int hl_take_byte_of_entry(struct hl_line_search* search, __u8 byte) {
  enum { SAME_LINE = 10, LONG_CHANGE = 13, NO_LINE = 15 };
  __u32 form = 0;
  if (byte & 0x80U) {
    form = byte >> 3U & 15U;
    search->covered_bytes += 2 * ((byte & 7ULL) + 1);
    search->awaits_change = form >= LONG_CHANGE && form != NO_LINE;
    search->number = search->number_bits = 0;
    if (search->awaits_change) return 0;
    if (form > SAME_LINE && form != NO_LINE) search->line += form - SAME_LINE;
  } else {
    if (!search->awaits_change) return 0;
    search->number |= (byte & 63U) << (search->number_bits & 31U);
    search->number_bits = (__u8)(search->number_bits + 6);
    if (byte & 64U) return 0;
    search->awaits_change = 0;
    search->line += search->number & 1U ? 0 - (search->number >> 1U) : search->number >> 1U;
  }
  if (search->covered_bytes <= search->offset) return 0;
  if (form == NO_LINE) search->line = 0;
  return 1;
}

/* Returns whether `line` is now the answer. That is 0 for an instruction with no line. */
static inline int hl_take_line_byte(struct hl_line_search* search, __u8 byte) {
  return search->minor <= 10 ? hl_take_byte_of_pair(search, byte)
                             : hl_take_byte_of_entry(search, byte);
}

/* The answer if the table has ended first. Only in 3.9 is the last line left open. */
static inline __u32 hl_line_past_table(const struct hl_line_search* search) {
  return search->minor == 9 ? search->line : 0;
}

#endif
