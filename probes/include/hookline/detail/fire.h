/* The test of a gate, and the cold path that runs once it is open. C and C++ share them.
 *
 * A part is an event, or one half of a span. Its fields travel as 64-bit words, and its token
 * follows the last of them. Only an async span shows the token in its notes, and to listeners. */
#ifndef HOOKLINE_DETAIL_FIRE_H
#define HOOKLINE_DETAIL_FIRE_H

#include <hookline/detail/items.h>
#include <hookline/detail/platform.h>
#include <hookline/types.h>

static HOOKLINE_INLINE_ hookline_token hookline_token_of_(uint64_t bits) {
  const hookline_token token = {bits};
  return token;
}

#define HOOKLINE_IN_MAIN_ HOOKLINE_PART_MAIN
#define HOOKLINE_IN_END_ HOOKLINE_PART_END

#if HOOKLINE_ACTIVE

#include <hookline/detail/site.h>

union hookline_gate_word_ {
  uint64_t word;
  struct hookline_gate parts;
};

/* What a hook's group reserves for the registry and the lane. */
struct hookline_state_ {
  struct hookline_slot slot;
  uint64_t key;
};

typedef void hookline_site_(uint64_t, ...);

/* clang-format off */
#define HOOKLINE_EXTERNS_(id, symbol)                            \
  HOOKLINE_EXTERN_ HOOKLINE_HIDDEN_ union hookline_gate_word_    \
      hookline_gate_##id __asm__(symbol ".gate");                \
  HOOKLINE_EXTERN_ HOOKLINE_HIDDEN_ struct hookline_state_       \
      hookline_state_##id __asm__(symbol ".slot");               \
  HOOKLINE_EXTERN_ HOOKLINE_HIDDEN_ const struct hookline_record \
      hookline_record_##id __asm__(symbol ".record");            \
  HOOKLINE_SITES_(MAIN_, id, symbol ".MAIN")
#define HOOKLINE_SITES_(part, id, symbol)               \
  HOOKLINE_EXTERN_ HOOKLINE_HIDDEN_ hookline_site_      \
      hookline_site_##part##id __asm__(symbol ".site"), \
      hookline_twin_##part##id __asm__(symbol ".twin");
/* clang-format on */

extern const struct hookline_lane* hookline_lane_ __asm__(HOOKLINE_MODULE_LANE_) HOOKLINE_HIDDEN_;

extern struct hookline_shortcut hookline_shortcut_ __asm__(HOOKLINE_MODULE_SHORTCUT_)
    HOOKLINE_HIDDEN_;

static HOOKLINE_INLINE_ uint64_t hookline_load_gate_(const union hookline_gate_word_* gate) {
  return __atomic_load_n(&gate->word, __ATOMIC_RELAXED);
}

static HOOKLINE_INLINE_ bool hookline_is_open_(const union hookline_gate_word_* gate) {
#ifdef __x86_64__
  /* A compiler would load the word first, and compare it in a register. */
  bool is_open;
  __asm__ __volatile__("{cmpq $0, %1|cmp qword ptr %1, 0}" : "=@ccne"(is_open) : "m"(gate->word));
  return is_open;
#else
  return hookline_load_gate_(gate) != 0;
#endif
}

/* A tracer cannot fault a page in, so a string that nothing has read yet would come out empty. */
static HOOKLINE_INLINE_ void hookline_touch_(int type, const uint64_t* words) {
  const uint64_t most = 4096;
  const volatile char* text = HOOKLINE_BIT_CAST_(const volatile char*, words[0]);
  if (type == HOOKLINE_TYPE_STRING && text && words[1] != 0) {
    const char first = text[0];
    const char last = text[(words[1] < most ? words[1] : most) - 1];
    (void)first, (void)last;
  } else if ((type == HOOKLINE_TYPE_C_STRING || type == HOOKLINE_TYPE_SYMBOL) && text) {
    uint64_t length = 0;
    while (length < most && text[length] != 0) ++length;
  }
}

/* Unique among a hook's open spans, in any module, so a tracer can pair them in any order. */
static HOOKLINE_INLINE_ uint64_t hookline_new_token_(struct hookline_slot* slot) {
  const uint64_t serial = __atomic_add_fetch(&slot->traced_spans, 1, __ATOMIC_RELAXED);
  return (HOOKLINE_BIT_CAST_(uintptr_t, slot) << 28) + (serial << 4);
}

/* The functions below take the hook's flags and the part, which are constants. `asked` says who
 * wants the part: it is the gate's word for an event or a begin, and the token for an end. */

/* Its value when only listeners do. An async span needs a token even then, so it has none. */
static HOOKLINE_INLINE_ uint64_t hookline_only_listened_(int flags, int part) {
  const uint64_t one = 1;
  if ((flags & HOOKLINE_HOOK_ASYNC) != 0) return UINT64_MAX;
  return part == HOOKLINE_PART_END ? one * HOOKLINE_TOKEN_LISTENED
                                   : one * HOOKLINE_GATE_LISTENED << 32;
}

/* Offers a part to the lane, and returns a token that says who else is to have it. */
static HOOKLINE_INLINE_ uint64_t hookline_admit_(int flags, int part,
                                                 const volatile uint64_t* asked,
                                                 struct hookline_state_* state,
                                                 const struct hookline_record* record,
                                                 const uint64_t* words) {
  const uint64_t tracers = 0xffff;
  const uint64_t twin = tracers << 16;
  const uint64_t listened = UINT64_C(1) * HOOKLINE_GATE_LISTENED << 32;
  const uint64_t leased = UINT64_C(1) * HOOKLINE_GATE_LEASED << 32;
  const uint64_t pairing = tracers | twin | ((flags & HOOKLINE_HOOK_ASYNC) != 0 ? listened : 0);
  uint64_t token = 0;
  uint64_t open;
  if (part == HOOKLINE_PART_END) {
    token = *asked;
    if ((token & HOOKLINE_TOKEN_IN_LANE) != 0 && hookline_lane_) hookline_lane_->end(token, words);
    return *asked;
  }
  if ((*asked & (twin | leased)) != 0 && hookline_lane_)
    token = hookline_lane_->take(&state->key, words, record);
  open = *asked;
  if (__builtin_expect(token != 0 && (open & (tracers | listened)) == 0, 1)) return token;
  if (token == 0 && (open & pairing) != 0) {
    if ((flags & HOOKLINE_HOOK_SPAN) != 0) token = hookline_new_token_(&state->slot);
    if ((open & twin) != 0) token |= HOOKLINE_TOKEN_AT_TWIN;
  }
  if ((open & tracers) != 0) token |= HOOKLINE_TOKEN_TRACED;
  if ((open & listened) != 0) token |= HOOKLINE_TOKEN_LISTENED;
  return token;
}

static HOOKLINE_INLINE_ void hookline_dispatch_(struct hookline_state_* state, int part,
                                                uint64_t* words, int dispatch_flags) {
  const struct hookline_channel* channel =
      __atomic_load_n(&state->slot.channels[part], __ATOMIC_ACQUIRE);
  if (__builtin_expect(channel != HOOKLINE_NULL_, 1))
    __atomic_load_n(&channel->dispatch, __ATOMIC_RELAXED)(channel, words, dispatch_flags);
}

/* A site takes a fixed number of words: few, which fit in registers, or as many as there can be. */
enum { HOOKLINE_FEW_ = 6, HOOKLINE_ALL_ = HOOKLINE_MAX_ARGUMENTS + 1 };
#define HOOKLINE_FEW_OF_(w) w[0], w[1], w[2], w[3], w[4], w[5]
#define HOOKLINE_ALL_OF_(w) HOOKLINE_FEW_OF_(w), w[6], w[7], w[8], w[9], w[10], w[11], w[12]

/* Puts the token after the fields, and zeros after that. */
static HOOKLINE_INLINE_ void hookline_pad_(uint64_t* words, int count, int size, uint64_t token) {
  __builtin_memset(words + count, 0, sizeof *words * HOOKLINE_NUMBER_CAST_(size_t, size - count));
  words[count] = token;
}

/* Offers the `count` words in `hookline_words` to the lane, to tracers, and then to listeners.
 * `hookline_bits` goes in as `asked`, and comes out as the token. `hookline_how` is the dispatch
 * flags. This is a macro because a site must be called by name: it has no landing pad for an
 * indirect call.
 *
 * What has to outlive a call is kept in volatile variables. Otherwise the function would save
 * registers on entry, and the first branch would pay for the second. */
/* clang-format off */
#define HOOKLINE_DELIVER_(flags, part, state, record, count, size, touch, call_twin, call_site) \
  if (__builtin_expect(hookline_bits == hookline_only_listened_(flags, part), 1)) {             \
    hookline_dispatch_(&state, part, hookline_words, hookline_how);                             \
    hookline_bits = HOOKLINE_TOKEN_LISTENED;                                                    \
  } else {                                                                                      \
    const volatile int hookline_kept_how = hookline_how;                                        \
    volatile uint64_t hookline_kept = hookline_bits;                                            \
    hookline_kept = hookline_bits =                                                             \
        hookline_admit_(flags, part, &hookline_kept, &state, &record, hookline_words);          \
    if (__builtin_expect((hookline_bits & HOOKLINE_BEYOND_LANE_) != 0, 0)) {                    \
      hookline_pad_(hookline_words, count, size, hookline_bits);                                \
      if (hookline_bits & HOOKLINE_PROBED_) { touch }                                           \
      if (hookline_bits & HOOKLINE_TOKEN_AT_TWIN) call_twin;                                    \
      if (hookline_kept & HOOKLINE_TOKEN_TRACED) call_site;                                     \
      if (hookline_kept & HOOKLINE_TOKEN_LISTENED)                                              \
        hookline_dispatch_(&state, part, hookline_words, hookline_kept_how);                    \
      hookline_bits = hookline_kept;                                                            \
    }                                                                                           \
  }
/* clang-format on */

enum {
  HOOKLINE_PROBED_ = HOOKLINE_TOKEN_TRACED | HOOKLINE_TOKEN_AT_TWIN,
  HOOKLINE_BEYOND_LANE_ = HOOKLINE_TOKEN_TRACED | HOOKLINE_TOKEN_AT_TWIN | HOOKLINE_TOKEN_LISTENED
};

#else

#define HOOKLINE_EXTERNS_(id, symbol)
#define HOOKLINE_SITES_(part, id, symbol)

#endif

#endif
