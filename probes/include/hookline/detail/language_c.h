/* Declarations in C11: a hook is a typedef and static functions named after it. */
#ifndef HOOKLINE_DETAIL_LANGUAGE_C_H
#define HOOKLINE_DETAIL_LANGUAGE_C_H

#include <hookline/detail/fire.h>
#include <limits.h>

#define HOOKLINE_EXTERN_ extern
#define HOOKLINE_FUNCTION_ static
#define HOOKLINE_NOEXCEPT_
#define HOOKLINE_VOID_ void
#define HOOKLINE_DEFINE_(id, function) hookline_##function##_of_##id
#define HOOKLINE_CALL_(hook, function) hookline_##function##_of_##hook
#define HOOKLINE_ZEROED_(type, name) \
  type name;                         \
  memset(&(name), 0, sizeof(name))

/* A result is passed by address. */
#define HOOKLINE_PARAMETER_1_(type) type*
#define HOOKLINE_VALUE_1_(name) (*field_##name)
#define HOOKLINE_ARGUMENT_1_(value) &(value)

#ifdef __GNUC__
#define HOOKLINE_IS_POINTER_(type) \
  (__builtin_classify_type(*(type*)0) == 5 && sizeof(type) == sizeof(void*))
#else
#define HOOKLINE_IS_POINTER_(type) (sizeof(type) == sizeof(void*))
#endif

/* An enum matches the integer type that it is compatible with. */
/* clang-format off */
#define HOOKLINE_TYPE_OF_(type)                                                      \
  _Generic(*(type*)0,                                                                \
      bool: HOOKLINE_TYPE_BOOL,                                                      \
      char: CHAR_MIN < 0 ? HOOKLINE_TYPE_I8 : HOOKLINE_TYPE_U8,                      \
      signed char: HOOKLINE_TYPE_I8,                                                 \
      unsigned char: HOOKLINE_TYPE_U8,                                               \
      short: HOOKLINE_TYPE_I16,                                                      \
      unsigned short: HOOKLINE_TYPE_U16,                                             \
      int: HOOKLINE_TYPE_I32,                                                        \
      unsigned: HOOKLINE_TYPE_U32,                                                   \
      long: sizeof(long) == 8 ? HOOKLINE_TYPE_I64 : HOOKLINE_TYPE_I32,               \
      unsigned long: sizeof(long) == 8 ? HOOKLINE_TYPE_U64 : HOOKLINE_TYPE_U32,      \
      long long: HOOKLINE_TYPE_I64,                                                  \
      unsigned long long: HOOKLINE_TYPE_U64,                                         \
      float: HOOKLINE_TYPE_FLOAT,                                                    \
      double: HOOKLINE_TYPE_DOUBLE,                                                  \
      const char*: HOOKLINE_TYPE_C_STRING,                                           \
      hookline_str: HOOKLINE_TYPE_STRING,                                            \
      hookline_symbol: HOOKLINE_TYPE_SYMBOL,                                         \
      hookline_amount: HOOKLINE_TYPE_AMOUNT,                                         \
      hookline_level: HOOKLINE_TYPE_LEVEL,                                           \
      default: HOOKLINE_IS_POINTER_(type) ? HOOKLINE_TYPE_POINTER : HOOKLINE_TYPE_UNSUPPORTED)
/* clang-format on */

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
#define HOOKLINE_PACK_(type, words, value) \
  hookline_pack_(HOOKLINE_TYPE_OF_(type), words, &(value), sizeof(type))
#endif
#define HOOKLINE_UNPACK_(type, words, value) memcpy(&(value), words, sizeof(type))

/* C has no empty struct, so a part without fields gets a filler. */
#define HOOKLINE_MEMBER_(type, name, flags, is_result) type name;
#define HOOKLINE_NO_FILLER_(type, name, flags, is_result) ~, ,
#define HOOKLINE_STRUCT_(tag, part, ...)                                           \
  typedef struct tag {                                                             \
    HOOKLINE_FIELDS_(part, HOOKLINE_MEMBER_, __VA_ARGS__)                          \
    HOOKLINE_PP_SECOND(HOOKLINE_FIELDS_(part, HOOKLINE_NO_FILLER_, __VA_ARGS__) ~, \
                       char hookline_no_fields;                                    \
                       , ~)                                                        \
  } tag;

/* clang-format off */
#define HOOKLINE_READ_FIELD_(type, name, flags, is_result)     \
  HOOKLINE_UNPACK_(type, hookline_at, hookline_fields.name);   \
  hookline_at += HOOKLINE_TYPE_WORDS(HOOKLINE_TYPE_OF_(type));

/* The fields of one part, and what a listener needs to rebuild them from words. */
#define HOOKLINE_PAYLOAD_(self, part, kind, provider, name, ...)                      \
  HOOKLINE_STRUCT_(self, part, __VA_ARGS__)                                           \
  HOOKLINE_IDENTITY_FUNCTION_(kind, part, self, provider, name, __VA_ARGS__)          \
  static HOOKLINE_INLINE_ self hookline_read_of_##self(const uint64_t* hookline_at) { \
    HOOKLINE_ZEROED_(self, hookline_fields);                                          \
    HOOKLINE_FIELDS_(part, HOOKLINE_READ_FIELD_, __VA_ARGS__)                         \
    (void)hookline_at;                                                                \
    return hookline_fields;                                                           \
  }

#define HOOKLINE_DECLARE_EVENT_(id, provider, name, ...)     \
  HOOKLINE_EXTERNS_(id, provider, name)                      \
  HOOKLINE_PAYLOAD_(id, MAIN, EVENT, provider, name, __VA_ARGS__) \
  HOOKLINE_QUIET_BEGIN_                                      \
  HOOKLINE_EVENT_FUNCTIONS_(id, provider, name, __VA_ARGS__) \
  HOOKLINE_QUIET_END_                                        \
  HOOKLINE_EVENT_CHECKS_(__VA_ARGS__)

#define HOOKLINE_DECLARE_SPAN_WITH_(functions, id, provider, name, ...)          \
  HOOKLINE_EXTERNS_(id, provider, name)                                          \
  HOOKLINE_STRUCT_(id, ALL, __VA_ARGS__)                                         \
  HOOKLINE_IDENTITY_FUNCTION_(SPAN, MAIN, id, provider, name, __VA_ARGS__) \
  HOOKLINE_PAYLOAD_(id##_begin, MAIN, SPAN, provider, name, __VA_ARGS__) \
  HOOKLINE_PAYLOAD_(id##_end, END, SPAN, provider, name, __VA_ARGS__) \
  HOOKLINE_QUIET_BEGIN_                                                          \
  HOOKLINE_SPAN_FUNCTIONS_(functions, id, id##_end, provider, name, __VA_ARGS__) \
  HOOKLINE_QUIET_END_                                                            \
  struct hookline_scope_of_##id {                                                \
    hookline_token token;                                                        \
    id##_end at_end;                                                             \
  };                                                                             \
  static HOOKLINE_INLINE_ void                                                   \
  hookline_leave_of_##id(struct hookline_scope_of_##id* hookline_scope) {        \
    if (HOOKLINE_WAS_BEGUN_(hookline_scope->token))                              \
      hookline_end_with_of_##id(hookline_scope->token, &hookline_scope->at_end); \
  }                                                                              \
  HOOKLINE_CHECKS_(__VA_ARGS__)
/* clang-format on */

#ifdef __GNUC__
#define HOOKLINE_SCOPE_VARIABLE_(variable, span, ...)      \
  struct hookline_scope_of_##span variable __attribute__(( \
      cleanup(hookline_leave_of_##span), unused)) = {.token = HOOKLINE_BEGIN_(span, __VA_ARGS__)}
#else
#define HOOKLINE_SCOPE_VARIABLE_(variable, span, ...) \
  _Static_assert(                                     \
      0,                                              \
      "hookline: this C compiler has no cleanup attribute; use HOOKLINE_BEGIN and HOOKLINE_END")
#endif

#endif
