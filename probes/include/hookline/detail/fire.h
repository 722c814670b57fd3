/* The cold path, which runs once a gate is open. C and C++ share it; language_c.h and
 * language_cxx.h supply the spelling of types, parameters and function names. */
#ifndef HOOKLINE_DETAIL_FIRE_H
#define HOOKLINE_DETAIL_FIRE_H

#include <hookline/detail/items.h>
#include <hookline/detail/platform.h>
#include <hookline/types.h>

static HOOKLINE_INLINE_ hookline_token hookline_token_of_(uint64_t bits) {
  const hookline_token token = {bits};
  return token;
}

/* Every generated function ends in the dispatch flags, which also absorb the comma after the last
 * field and let a fieldless hook pass a non-empty macro argument list. */
#define HOOKLINE_PARAMETERS_(part, ...) \
  HOOKLINE_FIELDS_(part, HOOKLINE_PARAMETER_, __VA_ARGS__) int hookline_last HOOKLINE_UNUSED_
#define HOOKLINE_PARAMETER_(type, name, flags, is_result) \
  HOOKLINE_PARAMETER_##is_result##_(type) field_##name,
#define HOOKLINE_PARAMETER_0_(type) type
#define HOOKLINE_VALUE_0_(name) field_##name
#define HOOKLINE_MEMBER_ARGUMENT_(type, name, flags, is_result) \
  HOOKLINE_ARGUMENT_##is_result##_(hookline_values->name),
#define HOOKLINE_ARGUMENT_0_(value) value

#define HOOKLINE_KIND_FLAG_EVENT_ 0
#define HOOKLINE_KIND_FLAG_SPAN_ HOOKLINE_HOOK_SPAN
#define HOOKLINE_IDENTIFY_FIELD_(type, name, flags, is_result) \
  {#name, HOOKLINE_TYPE_OF_(type), flags},

/* clang-format off */
#define HOOKLINE_IDENTITY_FUNCTION_(kind, part, id, provider, name, ...)                    \
  static HOOKLINE_INLINE_ hookline_identity                                                 \
  HOOKLINE_DEFINE_(id, identify)(HOOKLINE_VOID_) HOOKLINE_NOEXCEPT_ {                       \
    const hookline_identity hookline_self = {                                               \
        #provider, #name, HOOKLINE_KIND_FLAG_##kind##_ | HOOKLINE_HOOK_FLAGS_(__VA_ARGS__), \
        HOOKLINE_PART_##part,                                                               \
        {HOOKLINE_FIELDS_(ALL, HOOKLINE_IDENTIFY_FIELD_, __VA_ARGS__) {NULL, 0, 0}}};       \
    return hookline_self;                                                                   \
  }
/* clang-format on */

#if HOOKLINE_ACTIVE

#include <hookline/detail/site.h>

union hookline_gate_word_ {
  uint64_t word;
  struct hookline_gate parts;
};

/* A tracer cannot fault a page in, so a string that nothing has read yet would come out empty. */
static inline void hookline_touch_(int type, const uint64_t* words) {
  const uint64_t most = 4096;
  const volatile char* text = HOOKLINE_BIT_CAST_(const volatile char*, words[0]);
  if (words[0] == 0) return;
  if (type == HOOKLINE_TYPE_STRING && words[1] != 0) {
    const char first = text[0];
    const char last = text[(words[1] < most ? words[1] : most) - 1];
    (void)first, (void)last;
  } else if (type == HOOKLINE_TYPE_C_STRING || type == HOOKLINE_TYPE_SYMBOL) {
    uint64_t length = 0;
    while (length < most && text[length] != 0) ++length;
  }
}

static HOOKLINE_INLINE_ uint64_t hookline_word_(const uint64_t* words, int count, int index) {
  return index < count ? words[index] : 0;
}

extern const struct hookline_lane* hookline_lane_ __asm__(HOOKLINE_MODULE_LANE_) HOOKLINE_HIDDEN_;

extern struct hookline_shortcut hookline_shortcut_ __asm__(HOOKLINE_MODULE_SHORTCUT_)
    HOOKLINE_HIDDEN_;

/* Unique among a hook's open spans, in any module, so a tracer can pair them in any order. */
static HOOKLINE_INLINE_ uint64_t hookline_new_token_(struct hookline_slot* slot) {
  const uint64_t serial = __atomic_add_fetch(&slot->traced_spans, 1, __ATOMIC_RELAXED);
  return (HOOKLINE_BIT_CAST_(uintptr_t, slot) << 28) + (serial << 4);
}

/* Offers an event or a begin to the lane, and says who else is to have it. `slot` is a span's. */
static HOOKLINE_INLINE_ uint64_t hookline_admit_(const union hookline_gate_word_* gate,
                                                 uint64_t* key, const uint64_t* words,
                                                 const struct hookline_record* record,
                                                 struct hookline_slot* slot, bool is_async) {
  const uint64_t tracers = 0xffff;
  const uint64_t twin = tracers << 16;
  const uint64_t listened = UINT64_C(1) * HOOKLINE_GATE_LISTENED << 32;
  const uint64_t leased = UINT64_C(1) * HOOKLINE_GATE_LEASED << 32;
  const uint64_t open = __atomic_load_n(&gate->word, __ATOMIC_RELAXED);
  uint64_t token = 0;
  if (open == listened && !is_async) return HOOKLINE_TOKEN_LISTENED;
  if ((open & (twin | leased)) != 0 && hookline_lane_) {
    token = hookline_lane_->take(key, words, record);
    if (__builtin_expect(token != 0 && (open & (tracers | listened)) == 0, 1)) return token;
  }
  if (token == 0 && (open & (tracers | twin | (is_async ? listened : 0))) != 0) {
    if (slot) token = hookline_new_token_(slot);
    if ((open & twin) != 0) token |= HOOKLINE_TOKEN_AT_TWIN;
  }
  if ((open & tracers) != 0) token |= HOOKLINE_TOKEN_TRACED;
  if ((open & listened) != 0) token |= HOOKLINE_TOKEN_LISTENED;
  return token;
}

static HOOKLINE_INLINE_ uint64_t hookline_admit_end_(uint64_t token, const uint64_t* words) {
  if ((token & HOOKLINE_TOKEN_IN_LANE) != 0 && hookline_lane_) hookline_lane_->end(token, words);
  return token;
}

static HOOKLINE_INLINE_ void hookline_dispatch_(struct hookline_slot* slot, int part,
                                                uint64_t* words, int flags) {
  const struct hookline_channel* channel = __atomic_load_n(&slot->channels[part], __ATOMIC_ACQUIRE);
  if (channel) __atomic_load_n(&channel->dispatch, __ATOMIC_RELAXED)(channel, words, flags);
}

#define HOOKLINE_EXTERN_DATA_(type, what, id, provider, name)                                  \
  HOOKLINE_EXTERN_ type hookline_##what##_##id __asm__(HOOKLINE_SYMBOL_(what, provider, name)) \
      HOOKLINE_HIDDEN_;
#define HOOKLINE_EXTERN_SITE_(function, symbol) \
  HOOKLINE_EXTERN_ void function(uint64_t, ...) HOOKLINE_NOEXCEPT_ __asm__(symbol) HOOKLINE_HIDDEN_;

/* clang-format off */
#define HOOKLINE_EXTERNS_(id, provider, name)                                                     \
  HOOKLINE_EXTERN_DATA_(union hookline_gate_word_, gate, id, provider, name)                      \
  HOOKLINE_EXTERN_DATA_(struct hookline_slot, slot, id, provider, name)                           \
  HOOKLINE_EXTERN_DATA_(uint64_t, key, id, provider, name)                                        \
  HOOKLINE_EXTERN_DATA_(const struct hookline_record, record, id, provider, name)                 \
  HOOKLINE_EXTERN_SITE_(hookline_site_MAIN_##id, HOOKLINE_SYMBOL_(MAIN, provider, name) ".site")  \
  HOOKLINE_EXTERN_SITE_(hookline_site_END_##id, HOOKLINE_SYMBOL_(END, provider, name) ".site")    \
  HOOKLINE_EXTERN_SITE_(hookline_twin_MAIN_##id, HOOKLINE_SYMBOL_(MAIN, provider, name) ".twin")  \
  HOOKLINE_EXTERN_SITE_(hookline_twin_END_##id, HOOKLINE_SYMBOL_(END, provider, name) ".twin")
/* clang-format on */

#define HOOKLINE_ENABLED_BODY_(kind, id, ...)                                               \
  HOOKLINE_LONG_TEXT_BEGIN_ HOOKLINE_TEST_GATE_(kind, hookline_gate_##id.word, __VA_ARGS__) \
      HOOKLINE_LONG_TEXT_END_

#define HOOKLINE_NEXT_FIELD_(type) hookline_at += HOOKLINE_TYPE_WORDS(HOOKLINE_TYPE_OF_(type));
#define HOOKLINE_PACK_FIELD_(type, name, flags, is_result)                \
  HOOKLINE_PACK_(type, hookline_at, HOOKLINE_VALUE_##is_result##_(name)); \
  HOOKLINE_NEXT_FIELD_(type)
#define HOOKLINE_TOUCH_FIELD_(type, name, flags, is_result) \
  hookline_touch_(HOOKLINE_TYPE_OF_(type), hookline_at);    \
  HOOKLINE_NEXT_FIELD_(type)
#define HOOKLINE_RETURN_FIELD_(type, name, flags, is_result) \
  HOOKLINE_RETURN_##is_result##_(type, name) HOOKLINE_NEXT_FIELD_(type)
#define HOOKLINE_RETURN_0_(type, name)
#define HOOKLINE_RETURN_1_(type, name) HOOKLINE_UNPACK_(type, hookline_at, HOOKLINE_VALUE_1_(name));

#define HOOKLINE_WORD_(index) hookline_word_(hookline_words, hookline_count + 1, index)

#define HOOKLINE_CALL_SITE_(site)                                                      \
  if (hookline_count < 6) {                                                            \
    site(HOOKLINE_WORD_(0), HOOKLINE_WORD_(1), HOOKLINE_WORD_(2), HOOKLINE_WORD_(3),   \
         HOOKLINE_WORD_(4), HOOKLINE_WORD_(5));                                        \
  } else {                                                                             \
    site(HOOKLINE_WORD_(0), HOOKLINE_WORD_(1), HOOKLINE_WORD_(2), HOOKLINE_WORD_(3),   \
         HOOKLINE_WORD_(4), HOOKLINE_WORD_(5), HOOKLINE_WORD_(6), HOOKLINE_WORD_(7),   \
         HOOKLINE_WORD_(8), HOOKLINE_WORD_(9), HOOKLINE_WORD_(10), HOOKLINE_WORD_(11), \
         HOOKLINE_WORD_(12));                                                          \
  }

#define HOOKLINE_IS_ASYNC_(...) ((HOOKLINE_HOOK_FLAGS_(__VA_ARGS__) & HOOKLINE_HOOK_ASYNC) != 0)
#define HOOKLINE_ADMIT_(id, slot, ...)                                                            \
  hookline_admit_(&hookline_gate_##id, &hookline_key_##id, hookline_words, &hookline_record_##id, \
                  slot, HOOKLINE_IS_ASYNC_(__VA_ARGS__))

/* Packs the fields into words and offers them to the lane, to tracers, and then to listeners. The
 * token follows the last field. Only an async span shows it in its notes, and to listeners. */
#define HOOKLINE_DELIVER_(part, id, admit, ...)                                                   \
  enum { hookline_count = HOOKLINE_WORD_COUNT_(part, __VA_ARGS__) };                              \
  uint64_t hookline_words[hookline_count + 1];                                                    \
  uint64_t* hookline_at = hookline_words;                                                         \
  HOOKLINE_FIELDS_(part, HOOKLINE_PACK_FIELD_, __VA_ARGS__)                                       \
  if (hookline_count == 0) *hookline_at = 0;                                                      \
  const uint64_t hookline_audience = (admit);                                                     \
  if (__builtin_expect(                                                                           \
          (hookline_audience & (HOOKLINE_TOKEN_TRACED | HOOKLINE_TOKEN_AT_TWIN)) != 0, 0)) {      \
    *hookline_at = hookline_audience;                                                             \
    hookline_at = hookline_words;                                                                 \
    HOOKLINE_FIELDS_(part, HOOKLINE_TOUCH_FIELD_, __VA_ARGS__)                                    \
    if ((hookline_audience & HOOKLINE_TOKEN_AT_TWIN) != 0) {                                      \
      HOOKLINE_CALL_SITE_(hookline_twin_##part##_##id)                                            \
    }                                                                                             \
    if ((hookline_audience & HOOKLINE_TOKEN_TRACED) != 0) {                                       \
      HOOKLINE_CALL_SITE_(hookline_site_##part##_##id)                                            \
    }                                                                                             \
  }                                                                                               \
  if ((hookline_audience & HOOKLINE_TOKEN_LISTENED) != 0) {                                       \
    if (HOOKLINE_IS_ASYNC_(__VA_ARGS__)) hookline_words[hookline_count] = hookline_audience;      \
    hookline_dispatch_(&hookline_slot_##id, HOOKLINE_PART_##part, hookline_words, hookline_last); \
    hookline_at = hookline_words;                                                                 \
    HOOKLINE_FIELDS_(part, HOOKLINE_RETURN_FIELD_, __VA_ARGS__)                                   \
  }                                                                                               \
  (void)hookline_at;

#else

#define HOOKLINE_EXTERNS_(id, provider, name)
#define HOOKLINE_ENABLED_BODY_(kind, id, ...) return false;
#define HOOKLINE_IGNORE_FIELD_(type, name, flags, is_result) (void)field_##name;
#define HOOKLINE_DELIVER_(part, id, admit, ...) \
  const uint64_t hookline_audience = 0;         \
  (void)hookline_last, (void)hookline_audience; \
  HOOKLINE_FIELDS_(part, HOOKLINE_IGNORE_FIELD_, __VA_ARGS__)

#endif

/* clang-format off */
#define HOOKLINE_ENABLED_FUNCTION_(kind, id, ...)                    \
  HOOKLINE_FUNCTION_ HOOKLINE_INLINE_ bool                           \
  HOOKLINE_DEFINE_(id, enabled)(HOOKLINE_VOID_) HOOKLINE_NOEXCEPT_ { \
    HOOKLINE_ENABLED_BODY_(kind, id, __VA_ARGS__)                    \
  }

#define HOOKLINE_EVENT_FUNCTIONS_(id, provider, name, ...)                                 \
  HOOKLINE_ENABLED_FUNCTION_(EVENT, id, provider, name, __VA_ARGS__)                       \
  HOOKLINE_FUNCTION_ HOOKLINE_COLD_ void                                                   \
  HOOKLINE_DEFINE_(id, fire)(HOOKLINE_PARAMETERS_(MAIN, __VA_ARGS__)) HOOKLINE_NOEXCEPT_ { \
    HOOKLINE_DELIVER_(MAIN, id, HOOKLINE_ADMIT_(id, NULL, __VA_ARGS__), __VA_ARGS__)       \
  }

#define HOOKLINE_PLAIN_FUNCTIONS_(id, ...)                                                      \
  HOOKLINE_FUNCTION_ HOOKLINE_COLD_ hookline_token                                              \
  HOOKLINE_DEFINE_(id, begin)(HOOKLINE_PARAMETERS_(MAIN, __VA_ARGS__)) HOOKLINE_NOEXCEPT_ {     \
    HOOKLINE_DELIVER_(MAIN, id, HOOKLINE_ADMIT_(id, &hookline_slot_##id, __VA_ARGS__),          \
                      __VA_ARGS__)                                                              \
    return hookline_token_of_(hookline_audience);                                               \
  }                                                                                             \
  HOOKLINE_FUNCTION_ HOOKLINE_COLD_ void                                                        \
  HOOKLINE_DEFINE_(id, end)(hookline_token hookline_begun,                                      \
                            HOOKLINE_PARAMETERS_(END, __VA_ARGS__)) HOOKLINE_NOEXCEPT_ {        \
    /* A module that only ends the span needs its sites too. */                                 \
    (void)HOOKLINE_DEFINE_(id, enabled)(), (void)hookline_begun;                                \
    HOOKLINE_DELIVER_(END, id, hookline_admit_end_(hookline_begun.bits, hookline_words),        \
                      __VA_ARGS__)                                                              \
  }

#if HOOKLINE_ACTIVE
/* For vm::method alone, whose one field is `name`. */
#define HOOKLINE_SHORTCUT_FUNCTIONS_(id, ...)                                                   \
  HOOKLINE_FUNCTION_ HOOKLINE_COLD_ uint64_t                                                    \
  HOOKLINE_DEFINE_(id, begin_in_full)(uint64_t hookline_name) HOOKLINE_NOEXCEPT_ {              \
    const int hookline_last = 0;                                                                \
    const hookline_symbol field_name =                                                          \
        hookline_symbol_of(HOOKLINE_BIT_CAST_(const char*, hookline_name));                     \
    HOOKLINE_DELIVER_(MAIN, id, HOOKLINE_ADMIT_(id, &hookline_slot_##id, __VA_ARGS__),          \
                      __VA_ARGS__)                                                              \
    return hookline_audience;                                                                   \
  }                                                                                             \
  HOOKLINE_FUNCTION_ HOOKLINE_COLD_ void                                                        \
  HOOKLINE_DEFINE_(id, end_in_full)(uint64_t hookline_begun) HOOKLINE_NOEXCEPT_ {               \
    const int hookline_last = 0;                                                                \
    (void)HOOKLINE_DEFINE_(id, enabled)();                                                      \
    HOOKLINE_DELIVER_(END, id, hookline_admit_end_(hookline_begun, hookline_words), __VA_ARGS__) \
  }                                                                                             \
  HOOKLINE_FUNCTION_ HOOKLINE_INLINE_ hookline_token                                            \
  HOOKLINE_DEFINE_(id, begin)(HOOKLINE_PARAMETERS_(MAIN, __VA_ARGS__)) HOOKLINE_NOEXCEPT_ {     \
    uint64_t hookline_name[1];                                                                  \
    HOOKLINE_PACK_(hookline_symbol, hookline_name, field_name);                                 \
    return hookline_token_of_(hookline_shortcut_.begin(                                         \
        hookline_name[0], __atomic_load_n(&hookline_gate_##id.word, __ATOMIC_RELAXED),          \
        HOOKLINE_DEFINE_(id, begin_in_full)));                                                  \
  }                                                                                             \
  HOOKLINE_FUNCTION_ HOOKLINE_INLINE_ void                                                      \
  HOOKLINE_DEFINE_(id, end)(hookline_token hookline_begun,                                      \
                            HOOKLINE_PARAMETERS_(END, __VA_ARGS__)) HOOKLINE_NOEXCEPT_ {        \
    hookline_shortcut_.end(hookline_begun.bits, HOOKLINE_DEFINE_(id, end_in_full));             \
  }
#define HOOKLINE_SHORTCUT_ZEROS_ HOOKLINE_INLINE_
#else
#define HOOKLINE_SHORTCUT_FUNCTIONS_ HOOKLINE_PLAIN_FUNCTIONS_
#define HOOKLINE_SHORTCUT_ZEROS_ HOOKLINE_COLD_
#endif
#define HOOKLINE_PLAIN_ZEROS_ HOOKLINE_COLD_

#define HOOKLINE_SPAN_FUNCTIONS_(functions, id, end_type, provider, name, ...)                  \
  HOOKLINE_ENABLED_FUNCTION_(SPAN, id, provider, name, __VA_ARGS__)                             \
  HOOKLINE_##functions##_FUNCTIONS_(id, __VA_ARGS__)                                            \
  HOOKLINE_FUNCTION_ HOOKLINE_INLINE_ void                                                      \
  HOOKLINE_DEFINE_(id, end_with)(hookline_token hookline_begun,                                 \
                                 end_type* hookline_values) HOOKLINE_NOEXCEPT_ {                \
    (void)hookline_values;                                                                      \
    HOOKLINE_DEFINE_(id, end)(hookline_begun,                                                   \
                              HOOKLINE_FIELDS_(END, HOOKLINE_MEMBER_ARGUMENT_, __VA_ARGS__) 0); \
  }                                                                                             \
  HOOKLINE_FUNCTION_ HOOKLINE_##functions##_ZEROS_ void                                         \
  HOOKLINE_DEFINE_(id, end_with_zeros)(hookline_token hookline_begun) HOOKLINE_NOEXCEPT_ {      \
    HOOKLINE_ZEROED_(end_type, hookline_zeros);                                                 \
    HOOKLINE_DEFINE_(id, end_with)(hookline_begun, &hookline_zeros);                            \
  }
/* clang-format on */

#define HOOKLINE_CHECK_FIELD_(type, name, flags, is_result)                                     \
  HOOKLINE_STATIC_ASSERT_(HOOKLINE_TYPE_OF_(type) != 0,                                         \
                          "hookline: field " #name                                              \
                          " must be an integer, an enum, bool, float, "                         \
                          "double, a pointer, const char*, std::string_view, hookline::Symbol " \
                          "or hookline::Amount (in C: hookline_str, hookline_symbol, "          \
                          "hookline_amount)");                                                  \
  HOOKLINE_STATIC_ASSERT_(                                                                      \
      ((flags)&HOOKLINE_FIELD_LABEL) == 0 || ((flags)&HOOKLINE_FIELD_NO_LABEL) == 0,            \
      "hookline: field " #name " is flagged both label and no_label");

/* Comes last in a declaration, and takes the user's semicolon. */
#define HOOKLINE_CHECKS_(...)                                                                      \
  HOOKLINE_FIELDS_(ALL, HOOKLINE_CHECK_FIELD_, __VA_ARGS__)                                        \
  HOOKLINE_STATIC_ASSERT_(HOOKLINE_HOOK_FLAGS_(__VA_ARGS__) < 256 &&                               \
                              HOOKLINE_WORD_COUNT_(MAIN, __VA_ARGS__) <= HOOKLINE_MAX_ARGUMENTS && \
                              HOOKLINE_WORD_COUNT_(END, __VA_ARGS__) <= HOOKLINE_MAX_ARGUMENTS,    \
                          "hookline: a probe has at most 12 arguments, and a string_view takes "   \
                          "two; drop a field or split the hook")

#define HOOKLINE_EVENT_CHECKS_(...)                                                              \
  HOOKLINE_STATIC_ASSERT_(HOOKLINE_WORD_COUNT_(END, __VA_ARGS__) == 0,                           \
                          "hookline: only a span has an end; use HOOKLINE_SPAN or drop at_end"); \
  HOOKLINE_CHECKS_(__VA_ARGS__)

#endif
