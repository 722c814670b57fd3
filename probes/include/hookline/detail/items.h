/* Walks the items of a declaration: a bare word is a flag of the hook, and a tuple is a field. */
#ifndef HOOKLINE_DETAIL_ITEMS_H
#define HOOKLINE_DETAIL_ITEMS_H

#include <hookline/detail/preprocessor.h>
#include <hookline/layout.h>

/* An error about one of these names means a misspelt flag. `none` pads the lists. */
#define HOOKLINE_HOOK_FLAG_none 0
#define HOOKLINE_HOOK_FLAG_hot HOOKLINE_HOOK_HOT
#define HOOKLINE_HOOK_FLAG_reversed HOOKLINE_HOOK_REVERSED
#define HOOKLINE_HOOK_FLAG_async HOOKLINE_HOOK_ASYNC
#define HOOKLINE_HOOK_FLAG_shortcut_ HOOKLINE_HOOK_HAS_SHORTCUT
#define HOOKLINE_FIELD_FLAG_none 0
#define HOOKLINE_FIELD_FLAG_label HOOKLINE_FIELD_LABEL
#define HOOKLINE_FIELD_FLAG_no_label HOOKLINE_FIELD_NO_LABEL
#define HOOKLINE_FIELD_FLAG_result HOOKLINE_FIELD_RESULT
#define HOOKLINE_FIELD_FLAG_at_end HOOKLINE_FIELD_AT_END

/* The hook's flags, as a constant expression. */
#define HOOKLINE_HOOK_FLAGS_(...) (0 HOOKLINE_PP_EACH(HOOKLINE_HOOK_FLAG_OF_, ~, __VA_ARGS__))
#define HOOKLINE_HOOK_FLAG_OF_(unused, item) \
  HOOKLINE_PP_CAT(HOOKLINE_HOOK_FLAG_OF_, HOOKLINE_PP_IS_TUPLE(item))(item)
#define HOOKLINE_HOOK_FLAG_OF_0(flag) | HOOKLINE_HOOK_FLAG_##flag
#define HOOKLINE_HOOK_FLAG_OF_1(field)

/* Expands m(type, name, flags, is_result) for each field of a part: MAIN, END or ALL. */
#define HOOKLINE_FIELDS_(part, m, ...) HOOKLINE_PP_EACH(HOOKLINE_ITEM_, (part, m), __VA_ARGS__)
#define HOOKLINE_ITEM_(context, item) \
  HOOKLINE_PP_CAT(HOOKLINE_ITEM_, HOOKLINE_PP_IS_TUPLE(item))(context, item)
#define HOOKLINE_ITEM_0(context, flag)
#define HOOKLINE_ITEM_1(context, field) \
  HOOKLINE_FIELD_SPREAD_(HOOKLINE_PP_UNPACK context, HOOKLINE_PP_UNPACK field, none, none, none, ~)
#define HOOKLINE_FIELD_SPREAD_(...) HOOKLINE_FIELD_(__VA_ARGS__)
#define HOOKLINE_FIELD_(part, m, type, name, a, b, c, ...)                                   \
  HOOKLINE_FIELD_IF_(                                                                        \
      HOOKLINE_PP_CAT(HOOKLINE_IN_##part##_, HOOKLINE_HAS_(AT_END, a, b, c))(m), type, name, \
      (0 | HOOKLINE_FIELD_FLAG_##a | HOOKLINE_FIELD_FLAG_##b | HOOKLINE_FIELD_FLAG_##c),     \
      HOOKLINE_HAS_(RESULT, a, b, c))
#define HOOKLINE_FIELD_IF_(m, type, name, flags, is_result) m(type, name, flags, is_result)

#define HOOKLINE_HAS_(flag, a, b, c)                                                             \
  HOOKLINE_PP_SECOND(HOOKLINE_IS_##flag##_##a HOOKLINE_IS_##flag##_##b HOOKLINE_IS_##flag##_##c, \
                     0, ~)
#define HOOKLINE_IS_AT_END_at_end ~, 1,
#define HOOKLINE_IS_RESULT_result ~, 1,

#define HOOKLINE_IN_MAIN_0(m) m
#define HOOKLINE_IN_MAIN_1(m) HOOKLINE_PP_DROP
#define HOOKLINE_IN_END_0(m) HOOKLINE_PP_DROP
#define HOOKLINE_IN_END_1(m) m
#define HOOKLINE_IN_ALL_0(m) m
#define HOOKLINE_IN_ALL_1(m) m

/* The number of probe arguments in a part. */
#define HOOKLINE_WORD_COUNT_(part, ...) \
  (0 HOOKLINE_FIELDS_(part, HOOKLINE_PLUS_WORDS_, __VA_ARGS__))
#define HOOKLINE_PLUS_WORDS_(type, name, flags, is_result) \
  +HOOKLINE_TYPE_WORDS(HOOKLINE_TYPE_OF_(type))

#endif
