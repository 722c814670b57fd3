/* Declarations in C: a hook is a typedef and static functions named after it. */
#ifndef HOOKLINE_DETAIL_LANGUAGE_C_H
#define HOOKLINE_DETAIL_LANGUAGE_C_H

#include <hookline/detail/fire.h>

/* clang-format off */

/* ---- Using a hook. In parentheses, an undeclared function is an error and not a warning. ---- */

#define HOOKLINE_EXTERN_ extern
#define HOOKLINE_GATE_(hook) (hookline_gate_of_##hook)()
#define HOOKLINE_IDENTITY_(hook) (hookline_identify_of_##hook)()
#define HOOKLINE_READ_(hook, words) (hookline_read_of_##hook)(words)
#define HOOKLINE_CALL_FIRE_(hook, ...)                                        \
  (HOOKLINE_REQUIRE_(!hookline_is_span_##hook, HOOKLINE_FIRE_IS_FOR_EVENTS_), \
   (hookline_fire_of_##hook)(__VA_ARGS__))
#define HOOKLINE_CALL_BEGIN_(span, ...)                                    \
  (HOOKLINE_REQUIRE_(hookline_is_span_##span, HOOKLINE_ONLY_SPANS_BEGIN_), \
   (hookline_begin_of_##span)(__VA_ARGS__))
#define HOOKLINE_CALL_END_(span, ...)                                      \
  (HOOKLINE_REQUIRE_(hookline_is_span_##span, HOOKLINE_ONLY_SPANS_BEGIN_), \
   (hookline_end_of_##span)(__VA_ARGS__))
#define HOOKLINE_END_WITH_ZEROS_(span, begun, last)                               \
  do {                                                                            \
    HOOKLINE_STATIC_ASSERT_(hookline_is_span_##span, HOOKLINE_ONLY_SPANS_BEGIN_); \
    struct hookline_scope_of_##span hookline_ending;                              \
    memset(&hookline_ending, 0, sizeof hookline_ending);                          \
    hookline_ending.token = (begun);                                              \
    (hookline_leave_of_##span)(&hookline_ending);                                 \
  } while (0)

#ifdef __GNUC__
#define HOOKLINE_REQUIRE_(holds, message) \
  __extension__({ HOOKLINE_STATIC_ASSERT_(holds, message); })
#define HOOKLINE_SCOPE_VARIABLE_(variable, span, ...)                                             \
  HOOKLINE_STATIC_ASSERT_(hookline_is_span_##span, HOOKLINE_ONLY_SPANS_BEGIN_);                   \
  struct hookline_scope_of_##span variable __attribute__((                                        \
      cleanup(hookline_leave_of_##span), unused)) = {.token = HOOKLINE_BEGIN_(span, __VA_ARGS__)}
#else
#define HOOKLINE_REQUIRE_(holds, message) (void)0
#define HOOKLINE_SCOPE_VARIABLE_(variable, span, ...)                                   \
  HOOKLINE_STATIC_ASSERT_(0, "hookline: this C compiler has no cleanup attribute; use " \
                             "HOOKLINE_BEGIN and HOOKLINE_END")
#endif

/* ---- Fields ---- */

#define HOOKLINE_FIELD_TYPES_                                                        \
  "an integer, an enum, bool, float, double, a pointer, const char*, hookline_str, " \
  "hookline_symbol, hookline_amount or hookline_level"

#ifdef __GNUC__
#define HOOKLINE_GENERIC_ __extension__ _Generic
#define HOOKLINE_IS_POINTER_(type) \
  (__builtin_classify_type(*(type*)0) == 5 && sizeof(type) == sizeof(void*))
#else
#define HOOKLINE_GENERIC_ _Generic
#define HOOKLINE_IS_POINTER_(type) (sizeof(type) == sizeof(void*))
#endif

enum {
  HOOKLINE_TYPE_CHAR_ = (char)-1 < 0 ? HOOKLINE_TYPE_I8 : HOOKLINE_TYPE_U8,
  HOOKLINE_TYPE_LONG_ = sizeof(long) == 8 ? HOOKLINE_TYPE_I64 : HOOKLINE_TYPE_I32,
  HOOKLINE_TYPE_ULONG_ = sizeof(long) == 8 ? HOOKLINE_TYPE_U64 : HOOKLINE_TYPE_U32
};

#if defined(__GNUC__) || (defined(__STDC_VERSION__) && __STDC_VERSION__ >= 201112L)
/* An enum matches the integer type that it is compatible with. */
#define HOOKLINE_TYPE_OF_(type)                                                                \
  HOOKLINE_GENERIC_(*(type*)0,                                                                 \
      _Bool: HOOKLINE_TYPE_BOOL,                                                               \
      char: HOOKLINE_TYPE_CHAR_,                                                               \
      signed char: HOOKLINE_TYPE_I8,                                                           \
      unsigned char: HOOKLINE_TYPE_U8,                                                         \
      short: HOOKLINE_TYPE_I16,                                                                \
      unsigned short: HOOKLINE_TYPE_U16,                                                       \
      int: HOOKLINE_TYPE_I32,                                                                  \
      unsigned: HOOKLINE_TYPE_U32,                                                             \
      long: HOOKLINE_TYPE_LONG_,                                                               \
      unsigned long: HOOKLINE_TYPE_ULONG_,                                                     \
      long long: HOOKLINE_TYPE_I64,                                                            \
      unsigned long long: HOOKLINE_TYPE_U64,                                                   \
      float: HOOKLINE_TYPE_FLOAT,                                                              \
      double: HOOKLINE_TYPE_DOUBLE,                                                            \
      const char*: HOOKLINE_TYPE_C_STRING,                                                     \
      hookline_str: HOOKLINE_TYPE_STRING,                                                      \
      hookline_symbol: HOOKLINE_TYPE_SYMBOL,                                                   \
      hookline_amount: HOOKLINE_TYPE_AMOUNT,                                                   \
      hookline_level: HOOKLINE_TYPE_LEVEL,                                                     \
      default: HOOKLINE_IS_POINTER_(type) ? HOOKLINE_TYPE_POINTER : HOOKLINE_TYPE_UNSUPPORTED)
#else
/* This compiler cannot tell types apart, and its hooks are never real. */
#define HOOKLINE_TYPE_OF_(type) HOOKLINE_TYPE_U64
#endif

/* A field's type is named once, so that a mistake in it gives one error. */
#define HOOKLINE_NAME_TYPE_(type, key)                                         \
  typedef type hookline_type_of_##key;                                         \
  enum { hookline_code_of_##key = HOOKLINE_TYPE_OF_(hookline_type_of_##key) };

/* An enumeration numbers the words: each field has its first and its last. */
#define HOOKLINE_NUMBER_WORDS_(type, name, key, ...)                                   \
  hookline_word_of_##key,                                                              \
  hookline_last_of_##key = hookline_word_of_##key + (hookline_code_of_##key >> 6 & 1),

/* C has no empty struct, so a part without fields gets a filler. */
#define HOOKLINE_MEMBER_(type, name, key, ...) hookline_type_of_##key name;
#define HOOKLINE_FILLER_1 ~, char hookline_no_fields;,
#define HOOKLINE_STRUCT_(self, n, ...)                  \
  typedef struct self {                                 \
    HOOKLINE_PP_EACH_##n(HOOKLINE_MEMBER_, __VA_ARGS__) \
    HOOKLINE_PP_SECOND(HOOKLINE_FILLER_##n, , ~)        \
  } self;

#define HOOKLINE_DESCRIBE_FIELD_(type, name, key, flags, ...) \
  {#name, hookline_code_of_##key, flags},
#define HOOKLINE_DESCRIBE_(id, provider, name, flags, n, ...)                               \
  static HOOKLINE_INLINE_ hookline_identity hookline_describe_of_##id(int hookline_which) { \
    const hookline_identity hookline_self = {                                               \
        #provider, #name, flags, hookline_which,                                            \
        {HOOKLINE_PP_EACH_##n(HOOKLINE_DESCRIBE_FIELD_, __VA_ARGS__) {NULL, 0, 0}}};        \
    return hookline_self;                                                                   \
  }

/* The fields of one part, and what a listener needs to rebuild them from words. */
#define HOOKLINE_READ_FIELD_(type, name, key, ...)                       \
  memcpy(&hookline_fields.name, hookline_words + hookline_word_of_##key, \
         sizeof hookline_fields.name);
#define HOOKLINE_PAYLOAD_(self, id, part, n, ...)                                              \
  HOOKLINE_STRUCT_(self, n, __VA_ARGS__)                                                       \
  enum { HOOKLINE_PP_EACH_##n(HOOKLINE_NUMBER_WORDS_, __VA_ARGS__) hookline_words_of_##self }; \
  static HOOKLINE_INLINE_ hookline_identity hookline_identify_of_##self(void) {                \
    return hookline_describe_of_##id(HOOKLINE_IN_##part);                                      \
  }                                                                                            \
  static HOOKLINE_INLINE_ self hookline_read_of_##self(const uint64_t* hookline_words) {       \
    self hookline_fields;                                                                      \
    memset(&hookline_fields, 0, sizeof hookline_fields);                                       \
    HOOKLINE_PP_EACH_##n(HOOKLINE_READ_FIELD_, __VA_ARGS__)                                    \
    (void)hookline_words;                                                                      \
    return hookline_fields;                                                                    \
  }

/* A result is passed by address. The last parameter is the dispatch flags. It also absorbs the
 * comma after the last field, and gives a hook without fields a macro argument to pass. */
#define HOOKLINE_PARAMETER_(type, name, key, flags, is_result, ...) \
  hookline_type_of_##key HOOKLINE_PP_IF_##is_result(*) field_##name,
#define HOOKLINE_PARAMETERS_(n, ...) \
  HOOKLINE_PP_EACH_##n(HOOKLINE_PARAMETER_, __VA_ARGS__) int hookline_how
#define HOOKLINE_AT_END_(type, name, key, flags, is_result, ...) \
  HOOKLINE_PP_IF_##is_result(&) hookline_scope->at_end.name,
#define HOOKLINE_AT_ENDS_(n, ...) HOOKLINE_PP_EACH_##n(HOOKLINE_AT_END_, __VA_ARGS__)

/* ---- Sending a part ---- */

#if HOOKLINE_ACTIVE

/* Active platforms are little-endian and 64-bit, so a value's bytes are already its words. */
static HOOKLINE_INLINE_ void hookline_pack_(int type, uint64_t* words, const void* value,
                                            size_t size) {
  words[0] = 0;
  memcpy(words, value, size);
  if (HOOKLINE_TYPE_IS_SIGNED(type) && size < 8) {
    const uint64_t sign = UINT64_C(1) << (8 * size - 1);
    words[0] = (words[0] ^ sign) - sign;
  }
}

#define HOOKLINE_PACK_FIELD_(type, name, key, flags, is_result, ...)                         \
  hookline_pack_(hookline_code_of_##key, hookline_words + hookline_word_of_##key,            \
                 HOOKLINE_ADDRESS_##is_result field_##name, sizeof(hookline_type_of_##key));
#define HOOKLINE_ADDRESS_0 &
#define HOOKLINE_ADDRESS_1
#define HOOKLINE_TOUCH_FIELD_(type, name, key, ...) \
  hookline_touch_(hookline_code_of_##key, hookline_words + hookline_word_of_##key);
#define HOOKLINE_RETURN_FIELD_(type, name, key, flags, is_result, ...) \
  HOOKLINE_RETURN_##is_result(field_##name, hookline_word_of_##key)
#define HOOKLINE_RETURN_0(address, word)
#define HOOKLINE_RETURN_1(address, word)                     \
  if (hookline_bits & HOOKLINE_TOKEN_LISTENED)               \
    memcpy(address, hookline_words + word, sizeof *address);

/* Up to two fields and the token are few words, whatever their types. */
#define HOOKLINE_SIZE_FOR_1 ~, FEW_,
#define HOOKLINE_SIZE_FOR_2 ~, FEW_,
#define HOOKLINE_SIZE_FOR_3 ~, FEW_,
#define HOOKLINE_SEND_(self, id, flags, part, asked, n, ...)                                \
  HOOKLINE_SEND_SPREAD_(self, id, flags, part, asked,                                       \
                        HOOKLINE_PP_SECOND(HOOKLINE_SIZE_FOR_##n, ALL_, ~), n, __VA_ARGS__)
#define HOOKLINE_SEND_SPREAD_(...) HOOKLINE_SEND_SIZED_(__VA_ARGS__)
#define HOOKLINE_SEND_SIZED_(self, id, flags, part, asked, size, n, ...)                  \
  const union hookline_gate_word_* const hookline_gate = hookline_gate_of_##id();         \
  uint64_t hookline_bits = asked;                                                         \
  uint64_t hookline_words[HOOKLINE_##size];                                               \
  (void)hookline_gate;                                                                    \
  HOOKLINE_PP_EACH_##n(HOOKLINE_PACK_FIELD_, __VA_ARGS__)                                 \
  if (n == 1) hookline_words[0] = 0;                                                      \
  HOOKLINE_DELIVER_(flags, HOOKLINE_IN_##part, hookline_state_##id, hookline_record_##id, \
                    hookline_words_of_##self, HOOKLINE_##size,                            \
                    HOOKLINE_PP_EACH_##n(HOOKLINE_TOUCH_FIELD_, __VA_ARGS__),             \
                    hookline_twin_##part##id(HOOKLINE_##size##OF_(hookline_words)),       \
                    hookline_site_##part##id(HOOKLINE_##size##OF_(hookline_words)))       \
  HOOKLINE_PP_EACH_##n(HOOKLINE_RETURN_FIELD_, __VA_ARGS__)

#define HOOKLINE_GATE_FUNCTION_(kind, id, provider, name, symbol, flags, ...)            \
  static HOOKLINE_INLINE_ const union hookline_gate_word_* hookline_gate_of_##id(void) { \
    HOOKLINE_EMIT_HOOK_(kind, symbol, provider, name, flags, __VA_ARGS__)                \
    return &hookline_gate_##id;                                                          \
  }

/* For vm::method alone, whose one field is `name`. */
#define HOOKLINE_CALLS_HALVES_(id, flags, main, at_end)                                     \
  static HOOKLINE_COLD_ uint64_t hookline_begin_in_full_of_##id(uint64_t hookline_name) {   \
    const int hookline_how = 0;                                                             \
    const hookline_symbol field_name = {(const char*)hookline_name};                        \
    HOOKLINE_WITH_(HOOKLINE_SEND_, main, id##_begin, id, flags, MAIN_, HOOKLINE_GATE_WORD_) \
    return hookline_bits;                                                                   \
  }                                                                                         \
  static HOOKLINE_COLD_ void hookline_end_in_full_of_##id(uint64_t hookline_begun) {        \
    const int hookline_how = 0;                                                             \
    HOOKLINE_WITH_(HOOKLINE_SEND_, at_end, id##_end, id, flags, END_, hookline_begun)       \
  }                                                                                         \
  static HOOKLINE_INLINE_ hookline_token hookline_begin_of_##id(hookline_symbol field_name, \
                                                                int hookline_how) {         \
    (void)hookline_how;                                                                     \
    return hookline_token_of_(hookline_shortcut_.begin(                                     \
        (uintptr_t)field_name.text, hookline_load_gate_(&hookline_gate_##id),               \
        hookline_begin_in_full_of_##id));                                                   \
  }                                                                                         \
  static HOOKLINE_INLINE_ void hookline_end_of_##id(hookline_token hookline_begun,          \
                                                    int hookline_how) {                     \
    (void)hookline_how;                                                                     \
    hookline_shortcut_.end(hookline_begun.bits, hookline_end_in_full_of_##id);              \
  }
#define HOOKLINE_GATE_WORD_ hookline_load_gate_(hookline_gate)

#else

#define HOOKLINE_IGNORE_FIELD_(type, name, ...) (void)field_##name;
#define HOOKLINE_SEND_(self, id, flags, part, asked, n, ...) \
  const uint64_t hookline_bits = 0;                          \
  (void)hookline_bits, (void)hookline_how;                   \
  HOOKLINE_PP_EACH_##n(HOOKLINE_IGNORE_FIELD_, __VA_ARGS__)
#define HOOKLINE_GATE_FUNCTION_(...)
#define HOOKLINE_CALLS_HALVES_ HOOKLINE_SPAN_HALVES_
#define HOOKLINE_GATE_WORD_ 0

#endif

#define HOOKLINE_SPAN_HALVES_(id, flags, main, end)                                         \
  static HOOKLINE_COLD_ hookline_token hookline_begin_of_##id(HOOKLINE_PARAMETERS_ main) {  \
    HOOKLINE_WITH_(HOOKLINE_SEND_, main, id##_begin, id, flags, MAIN_, HOOKLINE_GATE_WORD_) \
    return hookline_token_of_(hookline_bits);                                               \
  }                                                                                         \
  static HOOKLINE_COLD_ void hookline_end_of_##id(hookline_token hookline_begun,            \
                                                  HOOKLINE_PARAMETERS_ end) {               \
    HOOKLINE_WITH_(HOOKLINE_SEND_, end, id##_end, id, flags, END_, hookline_begun.bits)     \
    (void)hookline_begun;                                                                   \
  }

/* ---- Declaring a hook ---- */

#define HOOKLINE_DEFINE_EVENT_(id, provider, name, symbol, flags, n, ...)                  \
  enum { hookline_is_span_##id = 0 };                                                      \
  HOOKLINE_CHECK_EVENT_(flags, n, __VA_ARGS__)                                             \
  HOOKLINE_EXTERNS_(id, symbol)                                                            \
  HOOKLINE_GATE_FUNCTION_(EVENT_, id, provider, name, symbol, flags, n, __VA_ARGS__)       \
  HOOKLINE_DESCRIBE_(id, provider, name, flags, n, __VA_ARGS__)                            \
  HOOKLINE_PAYLOAD_(id, id, MAIN_, n, __VA_ARGS__)                                         \
  HOOKLINE_QUIET_BEGIN_                                                                    \
  static HOOKLINE_COLD_ void hookline_fire_of_##id(HOOKLINE_PARAMETERS_(n, __VA_ARGS__)) { \
    HOOKLINE_SEND_(id, id, flags, MAIN_, HOOKLINE_GATE_WORD_, n, __VA_ARGS__)              \
  }                                                                                        \
  HOOKLINE_QUIET_END_

#define HOOKLINE_DEFINE_SPAN_(kind, id, provider, name, symbol, flags, all, main, end)  \
  enum { hookline_is_span_##id = 1 };                                                   \
  HOOKLINE_CHECK_SPAN_(flags, all, main, end)                                           \
  HOOKLINE_EXTERNS_(id, symbol)                                                         \
  HOOKLINE_SITES_(END_, id, symbol ".END")                                              \
  HOOKLINE_WITH_(HOOKLINE_GATE_FUNCTION_, all, kind, id, provider, name, symbol, flags) \
  HOOKLINE_WITH_(HOOKLINE_DESCRIBE_, all, id, provider, name, flags)                    \
  HOOKLINE_WITH_(HOOKLINE_STRUCT_, all, id)                                             \
  HOOKLINE_WITH_(HOOKLINE_PAYLOAD_, main, id##_begin, id, MAIN_)                        \
  HOOKLINE_WITH_(HOOKLINE_PAYLOAD_, end, id##_end, id, END_)                            \
  static HOOKLINE_INLINE_ hookline_identity hookline_identify_of_##id(void) {           \
    return hookline_describe_of_##id(HOOKLINE_PART_MAIN);                               \
  }                                                                                     \
  HOOKLINE_QUIET_BEGIN_                                                                 \
  HOOKLINE_##kind##HALVES_(id, flags, main, end)                                        \
  HOOKLINE_QUIET_END_                                                                   \
  struct hookline_scope_of_##id {                                                       \
    hookline_token token;                                                               \
    id##_end at_end;                                                                    \
  };                                                                                    \
  static HOOKLINE_INLINE_ void                                                          \
  hookline_leave_of_##id(struct hookline_scope_of_##id* hookline_scope) {               \
    if (HOOKLINE_WAS_BEGUN_(hookline_scope->token))                                     \
      hookline_end_of_##id(hookline_scope->token, HOOKLINE_AT_ENDS_ end 0);             \
  }

/* clang-format on */

#endif
