/* Searches machine code for the few patterns that compilers make of a call with constant arguments.
 *
 * It decodes nothing from a function's start, so it may take other bytes for an instruction. It
 * knows x86-64 and arm64. */
#ifndef HKL_MACHINE_CODE_H
#define HKL_MACHINE_CODE_H

#include "base.h"

struct hkl_bytes {
  const char* data;
  size_t size;
};

/* Where an instruction puts a constant. */
enum hkl_place {
  HKL_FIRST_ARGUMENT,
  HKL_SECOND_ARGUMENT,
  HKL_SYSTEM_CALL, /* wherever the number of a system call may be on its way to the kernel */
  HKL_ANYWHERE
};

/* In bytes, and enough for code that was not optimised. */
#define HKL_REACH_OF_CALL ((size_t)64)
#define HKL_REACH_OF_WRAPPER ((size_t)128)

HKL_INLINE uint32_t hkl_word_at(struct hkl_bytes code, size_t offset) {
  uint32_t word = 0;
  memcpy(&word, code.data + offset, sizeof word);
  return word;
}

HKL_COLD struct hkl_bytes hkl_part_of(struct hkl_bytes code, size_t offset, size_t size) {
  offset = hkl_min(offset, code.size);
  code.data += offset;
  code.size = hkl_min(size, code.size - offset);
  return code;
}

HKL_INLINE bool hkl_contains(struct hkl_bytes code, const char* wanted, size_t size) {
  return hkl_memmem(code.data, code.size, wanted, size) != NULL;
}

#ifdef __x86_64__
#define HKL_INSTRUCTION_ALIGNMENT 1
#define HKL_CALL_BYTES 5

/* `before` is the four bytes that precede a constant, the nearest as the highest. */
HKL_INLINE bool hkl_moves_constant(uint32_t before, enum hkl_place place) {
  enum { eax = 0, esi = 6, edi = 7, none = 8 };
  const uint32_t last = before >> 24;
  const uint32_t target =
      (last & 0xf8) == 0xb8 || (before >> 16 & 0xf8ff) == 0xc0c7 ? last & 7 : (uint32_t)none;
  if (place == HKL_FIRST_ARGUMENT) return target == edi;
  if (place == HKL_SECOND_ARGUMENT) return target == esi;
  const bool to_stack = (before >> 8 & 0xffff) == 0x45c7 || (before & 0xffffff) == 0x2444c7;
  return to_stack || (place == HKL_ANYWHERE ? target != none : target == eax || target == edi);
}

/* Finds the next instruction from `from` on that puts the number there. Returns the offset of its
 * end, or 0. */
static size_t hkl_find_constant(struct hkl_bytes code, uint32_t number, enum hkl_place place,
                                size_t from) {
  for (size_t at = hkl_max(from, 4); at + 4 <= code.size; ++at) {
    const char* found =
        (const char*)memchr(code.data + at, (int)(number & 0xff), code.size - at - 3);
    if (found == NULL) break;
    at = (size_t)(found - code.data);
    if (hkl_word_at(code, at) == number && hkl_moves_constant(hkl_word_at(code, at - 4), place))
      return at + 4;
  }
  return 0;
}

HKL_COLD bool hkl_has_system_call(struct hkl_bytes code) {
  return hkl_contains(code, "\x0f\x05", 2);
}

/* The offset that an instruction there calls or jumps to, or one beyond the code. */
HKL_COLD size_t hkl_callee_at(struct hkl_bytes code, size_t offset) {
  const unsigned char operation = (unsigned char)code.data[offset];
  if (operation == 0xeb) return offset + 2 + (size_t)(int64_t)(int8_t)code.data[offset + 1];
  if (operation != 0xe8 && operation != 0xe9) return code.size;
  const size_t callee = offset + HKL_CALL_BYTES + (size_t)(int32_t)hkl_word_at(code, offset + 1);
  const bool is_in_plt = hkl_contains(hkl_part_of(code, callee, 8), "\xff\x25", 2);
  return is_in_plt ? code.size : callee;
}

/* Whether the code may do anything else with the pointer at that address than call what it points
 * to. An instruction names the pointer by its distance from the instruction's end. */
static __attribute__((hot)) bool hkl_may_copy_pointer(struct hkl_bytes code, uintptr_t pointer) {
  const uint32_t distance = (uint32_t)(pointer - HKL_ADDRESS(code.data) - 4);
  for (size_t at = 2; at + 4 <= code.size; ++at) {
    if (HKL_LIKELY(hkl_word_at(code, at) + (uint32_t)at != distance)) continue;
    const uint32_t operation = hkl_word_at(code, at - 2) & 0xffff;
    const bool is_relative = (operation & 0xc700) == 0x0500;
    if (is_relative && operation != 0x15ff && operation != 0x25ff) return true; /* call, jmp */
  }
  return false;
}
#else
#define HKL_INSTRUCTION_ALIGNMENT 4
#define HKL_CALL_BYTES 4

static size_t hkl_find_constant(struct hkl_bytes code, uint32_t number, enum hkl_place place,
                                size_t from) {
  /* A bit for each register, by hkl_place. */
  static const uint32_t registers[] = {1, 2, 1 | 1 << 8, UINT32_MAX};
  const uint32_t move = 0x52800000U | number << 5; /* of either width, to any register */
  for (size_t at = from; at + 4 <= code.size; at += 4) {
    const uint32_t instruction = hkl_word_at(code, at);
    if ((instruction & 0x7fffffe0) == move && (registers[place] >> (instruction & 31) & 1) != 0)
      return at + 4;
  }
  return 0;
}

HKL_COLD bool hkl_has_system_call(struct hkl_bytes code) {
  return hkl_contains(code, "\x01\x00\x00\xd4", 4); /* svc 0 */
}

HKL_COLD size_t hkl_callee_at(struct hkl_bytes code, size_t offset) {
  const uint32_t instruction = hkl_word_at(code, offset);
  if ((instruction & 0x7c000000) != 0x14000000) return code.size; /* b or bl */
  return offset + (size_t)((int32_t)(instruction << 6) / 16);
}

/* Even a call loads the pointer into a register. */
HKL_COLD bool hkl_may_copy_pointer(struct hkl_bytes code, uintptr_t pointer) {
  (void)code, (void)pointer;
  return true;
}
#endif

/* Whether such an instruction is near enough to the offset to belong to the same call. */
HKL_COLD bool hkl_has_constant_near(struct hkl_bytes code, size_t offset, uint32_t number,
                                    enum hkl_place place) {
  const struct hkl_bytes around =
      hkl_part_of(code, offset - hkl_min(offset, HKL_REACH_OF_CALL), 2 * HKL_REACH_OF_CALL);
#ifdef __x86_64__
  if (number == 0 && place == HKL_SECOND_ARGUMENT && hkl_contains(around, "\x31\xf6", 2))
    return true; /* xor %esi, %esi */
#endif
  return hkl_find_constant(around, number, place, 0) != 0;
}

/* Whether a system call follows shortly, either in line or at the start of a function that is
 * called. */
HKL_COLD bool hkl_leads_to_system_call(struct hkl_bytes code, size_t offset) {
  if (hkl_has_system_call(hkl_part_of(code, offset, HKL_REACH_OF_CALL))) return true;
  const size_t end = hkl_min(offset + HKL_REACH_OF_CALL, code.size);
  for (size_t at = offset; at + HKL_CALL_BYTES <= end; at += HKL_INSTRUCTION_ALIGNMENT) {
    if (hkl_has_system_call(hkl_part_of(code, hkl_callee_at(code, at), HKL_REACH_OF_WRAPPER)))
      return true;
  }
  return false;
}

#endif
