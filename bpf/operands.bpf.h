/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads a site's arguments, and turns them into label hashes and amounts. */
#pragma once

#include "state.bpf.h"

/* Before Linux 6.8 the verifier knows a function's context argument by this struct name alone. */
struct bpf_user_pt_regs_t {};
typedef struct bpf_user_pt_regs_t registers_t;

enum { CHUNK_BYTES = 64, NOT_COUNTED = -1 };

/* The verifier accepts only constant offsets into the context, which assembly guarantees. */
#define REGISTER_CASE(word)                                                                   \
  case word:                                                                                  \
    __asm__ volatile("%0 = *(u64 *)(%1 + %2)" : "=r"(value) : "r"(registers), "i"((word)*8)); \
    break;
#define REGISTER_CASES(first) \
  REGISTER_CASE(first)        \
  REGISTER_CASE((first) + 1) REGISTER_CASE((first) + 2) REGISTER_CASE((first) + 3)

/* Inline, like the rest of an event's usual path: where returns are mitigated, each costs 10 ns. */
static __always_inline __u64 read_register(registers_t* registers, __u32 word) {
  __u64 value = 0;
  switch (word) {
    REGISTER_CASES(0)
    REGISTER_CASES(4)
    REGISTER_CASES(8)
    REGISTER_CASES(12)
    REGISTER_CASES(16)
#ifdef __TARGET_ARCH_arm64
    REGISTER_CASES(20)
    REGISTER_CASES(24)
    REGISTER_CASES(28)
    REGISTER_CASE(32)
#endif
    default: break;
  }
  return value;
}

/* Brings in a page that the target has not touched yet, as the target's own read would. */
static __always_inline bool fault_in(__u64 address) {
  char byte = 0;
  return may_sleep && bpf_copy_from_user(&byte, 1, (const void*)address) == 0;
}

/* The sleeping read faults pages in, and goes through fewer of the kernel's layers. */
static __always_inline bool read_memory(void* into, __u32 size, __u64 address) {
  const void* source = (const void*)address;
  return (may_sleep ? bpf_copy_from_user(into, size, source)
                    : bpf_probe_read_user(into, size, source)) == 0;
}

/* Returns the length without the NUL, or a negative number. For an empty string the helper returns
 * 1, as its manual says, only on recent kernels; on 6.1 and 6.12 it returns 0. */
static __always_inline __s64 copy_string(void* into, __u32 size, __u64 address) {
  const void* source = (const void*)address;
  __s64 copied = bpf_probe_read_user_str(into, size, source);
  if (copied < 0 && fault_in(address)) {
    copied = bpf_probe_read_user_str(into, size, source);
    if (copied < 0 && fault_in(address + size - 1))
      copied = bpf_probe_read_user_str(into, size, source);
  }
  return copied > 0 ? copied - 1 : copied;
}

/* Returns 0 when the argument cannot be read. */
VERIFIED_ONCE int read_argument(registers_t* registers, __u32 position, __u64* result) {
  const struct hl_argument* argument = bpf_map_lookup_elem(&arguments, &position);
  if (!argument || !result) return 0;
  __u64 size = argument->size;
  barrier_var(size);
  if (size > 8) return 0;

  __u64 value = (__u64)argument->constant;
  if (argument->place == HL_RESULT) {
    const __u32 thread = (__u32)bpf_get_current_pid_tgid();
    const struct hl_workspace* work = bpf_map_lookup_elem(&workspaces, &thread);
    if (!work) return 0;
    *result = work->words[argument->base & (HL_RECIPE_RESULTS - 1)];
    return 1;
  }
  if (argument->place != HL_CONSTANT) value += read_register(registers, argument->base);
  if (argument->place == HL_MEMORY) {
    if (argument->scale) value += read_register(registers, argument->index) * argument->scale;
    if (!read_memory(result, (__u32)size, value)) return 0;
    value = *result;
  }
  if (argument->high_byte) value >>= 8;
  const __u64 spare_bits = 64 - 8 * size;
  value <<= spare_bits;
  *result = argument->is_signed ? (__u64)((__s64)value >> spare_bits) : value >> spare_bits;
  return 1;
}

/* The duration of a site that is told one, or 0. */
static __always_inline __u64 told_duration(registers_t* registers, const struct hl_site* site) {
  __u64 duration_ns = 0;
  if (site->flags & HL_HAS_DURATION)
    read_argument(registers, site->first_argument + site->first_told, &duration_ns);
  return (__s64)duration_ns > 0 ? duration_ns : 0;
}

/* A whole register, as every argument of a hookline hook is, needs no call. */
static __always_inline bool read_value(registers_t* registers, __u32 position, __u64* result) {
  const struct hl_argument* argument = bpf_map_lookup_elem(&arguments, &position);
  if (!argument || argument->place != HL_REGISTER || argument->size != 8 || argument->high_byte) {
    return read_argument(registers, position, result);
  }
  *result = read_register(registers, argument->base);
  return true;
}

static __always_inline __u64 mix(__u64 hash, __u64 word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
  hash = (hash ^ (hash >> 32)) * 0xd6e8feb86659fd93ULL;
  return hash ^ (hash >> 29);
}

/* Hashes up to one chunk of a string, and returns its length, or -1. The buffer is on the stack
 * because a probe can be preempted, which rules out per-CPU scratch space. */
static __always_inline int hash_chunk(__u64 address, __s64 remaining, __u64* hash) {
  __u64 words[CHUNK_BYTES / 8 + 1] = {};
  __s64 length = remaining > CHUNK_BYTES ? CHUNK_BYTES : remaining;
  if (remaining == NOT_COUNTED) {
    length = copy_string(words, CHUNK_BYTES + 1, address);
    if (length < 0) return -1;
  } else {
    __u64 size = (__u64)length;
    barrier_var(size);
    if (size > CHUNK_BYTES || !read_memory(words, (__u32)size, address)) return -1;
  }

  __u64 mixed = *hash;
  for (int word = 0; word < CHUNK_BYTES / 8 && word * 8L < length; ++word)
    mixed = mix(mixed, words[word]);
  *hash = mixed;
  return (int)length;
}

enum text_result { TEXT_READ, TEXT_UNREADABLE, TEXT_NOT_STORED };

static const struct hl_text empty_text;

VERIFIED_ONCE int store_text(__u64 address, __u64 length, __u32 subject, __u64 hash) {
  const struct hl_text_key key = {.hash = hash, .subject = subject};
  struct hl_text* text = find_or_add(&texts, &key, &empty_text);
  if (!text) return TEXT_NOT_STORED;
  if (text->length == length) return TEXT_READ;
  __u64 kept = length > HL_MAX_TEXT ? HL_MAX_TEXT : length;
  barrier_var(kept);
  if (kept > HL_MAX_TEXT || !read_memory(text->bytes, (__u32)kept, address)) return TEXT_UNREADABLE;
  text->length = length;
  return TEXT_READ;
}

/* Replaces a string's address with its hash. With a subject, it also stores the text. */
static __always_inline int read_text(__u64* value, __s64 limit, __u32 store_for) {
  const __u64 address = *value;
  __u64 length = 0;
  *value = hash_seed;
  for (int chunk = 0; chunk < HL_MAX_TEXT / CHUNK_BYTES && address != 0; ++chunk) {
    const int size =
        hash_chunk(address + length, limit == NOT_COUNTED ? limit : limit - (__s64)length, value);
    if (size < 0) return TEXT_UNREADABLE;
    length += (__u64)size;
    if (size < CHUNK_BYTES) break;
  }
  if (length == HL_MAX_TEXT) {
    char next = 0;
    if (limit == NOT_COUNTED ? !read_memory(&next, 1, address + length) || next != 0
                             : limit > HL_MAX_TEXT)
      ++length;
  }
  *value = mix(*value, length);
  return store_for == 0 ? TEXT_READ : store_text(address, length, store_for, *value);
}

/* Adds one operand. Returns how many arguments it took, or a negated text_result. */
VERIFIED_ONCE int read_operand(registers_t* registers, __u32 position, __u32 store_for,
                               struct hl_operands* operands) {
  const struct hl_argument* argument = bpf_map_lookup_elem(&arguments, &position);
  if (!argument || !operands) return -TEXT_UNREADABLE;
  __u64 slot = argument->slot;
  barrier_var(slot);
  if (slot >= HL_MAX_VALUES) return -TEXT_UNREADABLE;
  __u64* value = &operands->values[slot];

  __s64 length = NOT_COUNTED;
  if (argument->role == HL_COUNTED_TEXT) {
    if (!read_value(registers, position + 1, value) || (__s64)*value < 0) return -TEXT_UNREADABLE;
    length = (__s64)*value;
  }
  if (!read_value(registers, position, value)) return -TEXT_UNREADABLE;
  if (argument->role == HL_AMOUNT) {
    operands->amount_slots |= 1ULL << slot;
    return 1;
  }
  if (argument->role != HL_NUMBER) {
    const int outcome = read_text(value, length, store_for);
    if (outcome != TEXT_READ) return -outcome;
  }
  operands->labels = mix(operands->labels, *value) | HL_LABELS_MARK;
  return argument->role == HL_COUNTED_TEXT ? 2 : 1;
}

VERIFIED_ONCE int read_each_operand(registers_t* registers, __u32 position, __u32 count,
                                    __u32 store_for, struct hl_operands* operands) {
  for (__u32 done = 0; done < HL_MAX_VALUES && done < count; ++done) {
    const int taken = read_operand(registers, position, store_for, operands);
    if (taken < 0) return taken;
    position += (__u32)taken;
  }
  return 0;
}

/* Adds all of a site's operands. Returns a text_result. */
static __always_inline int read_operands(registers_t* registers, const struct hl_site* site,
                                         __u32 store_for, struct hl_operands* operands) {
  if (site->operand_count == 0) return TEXT_READ;
  const __u32 position = site->first_argument + (site->test != HL_ALWAYS) +
                         (site->action != HL_COUNT && site->pairing == HL_BY_TOKEN);
  const int outcome =
      site->operand_count == 1
          ? read_operand(registers, position, store_for, operands)
          : read_each_operand(registers, position, site->operand_count, store_for, operands);
  return outcome < 0 ? -outcome : TEXT_READ;
}
