/* Reads a declaration, and checks it.
 *
 * After the provider and the name come the items: a bare word is a flag of the hook, and a tuple is
 * a field. Every file pays for every declaration that it includes, so the items are read just once.
 * That gives the hook's flags and three lists of fields: all of them, those of the event or the
 * begin, and those of the end. The language's header gets these.
 *
 * A list is `n, ~, fields...`, where n counts the `~` too. HOOKLINE_PP_EACH_n walks it. A field is
 *
 *   (type, name, key, flag bits, is_result, is_label)
 *
 * where `key` is an identifier that no other field of any hook has.
 *
 * An item that cannot be read becomes a sentence, and is left out of the lists. The rest of the
 * declaration therefore compiles, and the one error is a static assertion with that sentence. */
#ifndef HOOKLINE_DETAIL_ITEMS_H
#define HOOKLINE_DETAIL_ITEMS_H

#include <hookline/detail/preprocessor.h>
#include <hookline/layout.h>

/* clang-format off */

/* ---- One item. It becomes (hook's flag, slip, is_in_main, is_at_end, field). ---- */

#define HOOKLINE_ITEM_(id, item) \
  HOOKLINE_PP_IF_TUPLE(item, HOOKLINE_TUPLE_ITEM_, HOOKLINE_WORD_ITEM_)(id, item)
#define HOOKLINE_SLIP_(sentence) (0, " " sentence, 0, 0, ~)
#define HOOKLINE_LACKS_COMMA_(unused, item) HOOKLINE_SLIP_("a comma is missing in `" #item "`.")

/* The empty word allows a comma after the last item. */
#define HOOKLINE_HOOK_FLAG_ ~, HOOKLINE_KNOWN_WORD_, 0,
#define HOOKLINE_HOOK_FLAG_hot ~, HOOKLINE_KNOWN_WORD_, HOOKLINE_HOOK_HOT,
#define HOOKLINE_HOOK_FLAG_reversed ~, HOOKLINE_KNOWN_WORD_, HOOKLINE_HOOK_REVERSED,
#define HOOKLINE_HOOK_FLAG_async ~, HOOKLINE_KNOWN_WORD_, HOOKLINE_HOOK_ASYNC,

#define HOOKLINE_WORD_ITEM_(id, item) \
  HOOKLINE_WORD_SPREAD_(item, HOOKLINE_HOOK_FLAG_##item, HOOKLINE_UNKNOWN_WORD_, ~, ~, ~)
#define HOOKLINE_WORD_SPREAD_(...) HOOKLINE_WORD_(__VA_ARGS__)
#define HOOKLINE_WORD_(item, unused, read, flag, rest, ...) read(item, flag, rest)
#define HOOKLINE_KNOWN_WORD_(item, flag, rest) \
  HOOKLINE_PP_IF_EMPTY(rest, HOOKLINE_FLAG_ITEM_, HOOKLINE_LACKS_COMMA_)(flag, item)
#define HOOKLINE_FLAG_ITEM_(flag, item) (flag, , 0, 0, ~)
#define HOOKLINE_UNKNOWN_WORD_(item, flag, rest)                                     \
  HOOKLINE_SLIP_("`" #item "` is neither a flag of a hook (hot, reversed or async) " \
                 "nor a field, which is (type, name, flags...).")

#define HOOKLINE_TUPLE_ITEM_(id, item) \
  HOOKLINE_PP_IF_EMPTY(HOOKLINE_PP_DROP item, HOOKLINE_FIELD_ITEM_, HOOKLINE_LACKS_COMMA_)(id, item)
#define HOOKLINE_FIELD_ITEM_(id, item) \
  HOOKLINE_FIELD_SPREAD_(id, #item, HOOKLINE_PP_UNPACK item, , , , , ~)
#define HOOKLINE_FIELD_SPREAD_(...) HOOKLINE_FIELD_(__VA_ARGS__)
#define HOOKLINE_FIELD_(id, text, type, name, a, b, c, d, ...)                    \
  HOOKLINE_PP_SECOND(HOOKLINE_NO_FLAGS_##a(name), HOOKLINE_FLAGGED_FIELD_, ~)     \
  (text, type, name, id##_field_##name, a, b, c, d)
#define HOOKLINE_NO_FLAGS_(name) \
  HOOKLINE_NO_NAME_##name hookline_##name##_HOOKLINE_FOLLOWS_ ~, HOOKLINE_PLAIN_FIELD_,
#define HOOKLINE_PLAIN_FIELD_(text, type, name, key, ...) (0, , 1, 0, (type, name, key, 0, 0, 0))

/* What stands in the name's place in (int n), (n, int), (int n, int m) and (int, n label). */
#define HOOKLINE_NO_NAME_ ~, HOOKLINE_NAMELESS_FIELD_,
#define HOOKLINE_NO_NAME_char ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_const ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_double ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_float ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_int ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_long ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_unsigned ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_size_t ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_int32_t ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_int64_t ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_uint32_t ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_uint64_t ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_hookline_str ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_hookline_symbol ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_hookline_amount ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_hookline_level ~, HOOKLINE_MISPLACED_TYPE_,
#define label_HOOKLINE_FOLLOWS_ ~, HOOKLINE_UNPARTED_FLAG_,
#define no_label_HOOKLINE_FOLLOWS_ ~, HOOKLINE_UNPARTED_FLAG_,
#define result_HOOKLINE_FOLLOWS_ ~, HOOKLINE_UNPARTED_FLAG_,
#define at_end_HOOKLINE_FOLLOWS_ ~, HOOKLINE_UNPARTED_FLAG_,
#define HOOKLINE_NAMELESS_FIELD_(text, ...) \
  HOOKLINE_SLIP_("the field " text " needs a comma between its type and its name: (type, name).")
#define HOOKLINE_MISPLACED_TYPE_(text, ...) \
  HOOKLINE_SLIP_("the field " text " must be one type and then one name: (type, name).")
#define HOOKLINE_UNPARTED_FLAG_(text, ...) HOOKLINE_SLIP_("a comma is missing in `" text "`.")

/* A flag becomes its hookline_field_flag as a digit, or x if it is unknown. A field has at most
 * three, since label and no_label exclude each other. */
#define HOOKLINE_FIELD_FLAG__ ~, 0,
#define HOOKLINE_FIELD_FLAG_label_ ~, 1,
#define HOOKLINE_FIELD_FLAG_no_label_ ~, 2,
#define HOOKLINE_FIELD_FLAG_result_ ~, 4,
#define HOOKLINE_FIELD_FLAG_at_end_ ~, 8,

#define HOOKLINE_FLAGGED_FIELD_(text, type, name, key, a, b, c, d)                             \
  HOOKLINE_FLAGS_SPREAD_(text, type, name, key,                                                \
                         HOOKLINE_PP_SECOND(HOOKLINE_FIELD_FLAG_##a##_, x, ~),                 \
                         HOOKLINE_PP_SECOND(HOOKLINE_FIELD_FLAG_##b##_, x, ~),                 \
                         HOOKLINE_PP_SECOND(HOOKLINE_FIELD_FLAG_##c##d##_, x, ~))
#define HOOKLINE_FLAGS_SPREAD_(...) HOOKLINE_FLAGS_(__VA_ARGS__)
#define HOOKLINE_FLAGS_(text, type, name, key, a, b, c)                                        \
  HOOKLINE_PP_SECOND(HOOKLINE_READ_WITH_##a HOOKLINE_READ_WITH_##b HOOKLINE_READ_WITH_##c,     \
                     HOOKLINE_KNOWN_FLAGS_, ~)                                                 \
  (text, type, name, key, a, b, c)
#define HOOKLINE_READ_WITH_x ~, HOOKLINE_UNKNOWN_FLAG_,
#define HOOKLINE_UNKNOWN_FLAG_(text, ...)                                                      \
  HOOKLINE_SLIP_("the field " text " has an unknown flag. After its name may come label, "     \
                 "no_label, result and at_end, with commas between them. A type with a comma " \
                 "in it needs an alias.")
#define HOOKLINE_KNOWN_FLAGS_(text, type, name, key, a, b, c)                                  \
  HOOKLINE_FIELD_IN_PART_(HOOKLINE_HAS_(8, a, b, c),                                           \
      (type, name, key, (a | b | c), HOOKLINE_HAS_(4, a, b, c), HOOKLINE_HAS_(1, a, b, c)))
#define HOOKLINE_FIELD_IN_PART_(is_at_end, field) \
  (0, , HOOKLINE_PP_CAT_(HOOKLINE_NOT_, is_at_end), is_at_end, field)
#define HOOKLINE_NOT_0 1
#define HOOKLINE_NOT_1 0
#define HOOKLINE_HAS_(flag, a, b, c) \
  HOOKLINE_PP_SECOND(HOOKLINE_SAME_##flag##a HOOKLINE_SAME_##flag##b HOOKLINE_SAME_##flag##c, 0, ~)
#define HOOKLINE_SAME_11 ~, 1,
#define HOOKLINE_SAME_44 ~, 1,
#define HOOKLINE_SAME_88 ~, 1,

/* ---- The whole declaration. `kind` is EVENT, SPAN, or CALLS for vm::method. ---- */

/* The items end in an empty one. With more than 27 of them, the count is an item instead. */
#define HOOKLINE_DECLARE_(kind, provider, name, ...) \
  HOOKLINE_DECLARE_COUNTED_(kind, provider, name, HOOKLINE_PP_COUNT(__VA_ARGS__), __VA_ARGS__)
#define HOOKLINE_DECLARE_COUNTED_(kind, provider, name, n, ...)                                \
  HOOKLINE_PP_IF_TUPLE(n, HOOKLINE_OVERLONG_,                                                  \
                       HOOKLINE_PP_IF_TUPLE(name(), HOOKLINE_NAMELESS_, HOOKLINE_READ_ITEMS_)) \
  (kind, provider, name, n, __VA_ARGS__)
#define HOOKLINE_OVERLONG_(...) HOOKLINE_STATIC_ASSERT_(0, HOOKLINE_TOO_MANY_ARGUMENTS_)
#define HOOKLINE_NAMELESS_(...) \
  HOOKLINE_STATIC_ASSERT_(0, "hookline: a declaration starts with two words: (provider, name, ...)")

#define HOOKLINE_READ_ITEMS_(kind, provider, name, n, ...)                                     \
  HOOKLINE_SORT_SPREAD_(kind, provider##_##name, provider, name, HOOKLINE_PP_EACH_##n,         \
                        ~ HOOKLINE_PP_MAP_##n(HOOKLINE_ITEM_, provider##_##name, __VA_ARGS__))
#define HOOKLINE_SORT_SPREAD_(kind, id, provider, name, each, ...)                             \
  HOOKLINE_##kind##_SORTED_(id, provider, name, each(HOOKLINE_FLAG_OF_, __VA_ARGS__), each,    \
                            __VA_ARGS__)                                                       \
  HOOKLINE_STATIC_ASSERT_(sizeof("" each(HOOKLINE_SLIP_OF_, __VA_ARGS__)) == 1,                \
                          "hookline:" each(HOOKLINE_SLIP_OF_, __VA_ARGS__))

#define HOOKLINE_FLAG_OF_(flag, ...) | flag
#define HOOKLINE_SLIP_OF_(flag, slip, ...) slip
#define HOOKLINE_MAIN_OF_(flag, slip, is_main, is_end, field) HOOKLINE_PP_IF_##is_main(, field)
#define HOOKLINE_END_OF_(flag, slip, is_main, is_end, field) HOOKLINE_PP_IF_##is_end(, field)
#define HOOKLINE_ANY_OF_(flag, slip, is_main, is_end, field) \
  HOOKLINE_PP_IF_##is_main(, field) HOOKLINE_PP_IF_##is_end(, field)
#define HOOKLINE_LIST_(...) HOOKLINE_PP_COUNT(__VA_ARGS__), __VA_ARGS__

/* An event has one list, and a span has three, each in parentheses. `symbol` is a string. */
#define HOOKLINE_EVENT_SORTED_(id, provider, name, flags, each, ...)                           \
  HOOKLINE_EVENT_SPREAD_(id, provider, name, HOOKLINE_SYMBOL_(provider, name), (0 flags),      \
                         HOOKLINE_LIST_(~ each(HOOKLINE_ANY_OF_, __VA_ARGS__)))
#define HOOKLINE_EVENT_SPREAD_(...) HOOKLINE_DEFINE_EVENT_(__VA_ARGS__)
#define HOOKLINE_SPAN_SORTED_(...) HOOKLINE_SPAN_SPREAD_(PLAIN, HOOKLINE_HOOK_SPAN, __VA_ARGS__)
#define HOOKLINE_CALLS_SORTED_(...) \
  HOOKLINE_SPAN_SPREAD_(SHORTCUT, HOOKLINE_HOOK_SPAN | HOOKLINE_HOOK_HAS_SHORTCUT, __VA_ARGS__)
#define HOOKLINE_SPAN_SPREAD_(way, kind, id, provider, name, flags, each, ...)                 \
  HOOKLINE_DEFINE_SPAN_(way, id, provider, name, HOOKLINE_SYMBOL_(provider, name),             \
                        (kind flags),                                                          \
                        (HOOKLINE_LIST_(~ each(HOOKLINE_ANY_OF_, __VA_ARGS__))),               \
                        (HOOKLINE_LIST_(~ each(HOOKLINE_MAIN_OF_, __VA_ARGS__))),              \
                        (HOOKLINE_LIST_(~ each(HOOKLINE_END_OF_, __VA_ARGS__))))
#define HOOKLINE_SYMBOL_(provider, name) HOOKLINE_PP_TEXT_(hookline.v1.provider.name)

/* HOOKLINE_WITH_(m, (list), arguments...) gives m(arguments..., list). */
#define HOOKLINE_WITH_(m, list, ...) HOOKLINE_WITH_SPREAD_(m, __VA_ARGS__, HOOKLINE_PP_UNPACK list)
#define HOOKLINE_WITH_SPREAD_(m, ...) m(__VA_ARGS__)

/* ---- What only the compiler can check. HOOKLINE_CODE_OF_ gives a field's hookline_type. ---- */

#define HOOKLINE_CHECK_FIELD_(type, name, key, flags, is_result, is_label)                     \
  HOOKLINE_STATIC_ASSERT_(HOOKLINE_CODE_OF_(type, key) != 0,                                   \
                          "hookline: the field " #name " must be " HOOKLINE_FIELD_TYPES_);     \
  HOOKLINE_CHECK_LABEL_##is_label(type, name, key, flags)
#define HOOKLINE_CHECK_LABEL_0(...)
#define HOOKLINE_CHECK_LABEL_1(type, name, key, flags)                                         \
  HOOKLINE_STATIC_ASSERT_((flags & HOOKLINE_FIELD_NO_LABEL) == 0,                              \
                          "hookline: the field " #name " is flagged both label and no_label"); \
  HOOKLINE_STATIC_ASSERT_(HOOKLINE_CODE_OF_(type, key) + 0 != HOOKLINE_TYPE_LEVEL,             \
                          "hookline: the field " #name " is a level, which is measured and "   \
                          "cannot be a label; drop the flag, or use an integer");

#define HOOKLINE_PLUS_WORDS_(type, name, key, ...) + 1 + (HOOKLINE_CODE_OF_(type, key) >> 6 & 1)
#define HOOKLINE_OR_FLAGS_(type, name, key, flags, ...) | flags
#define HOOKLINE_WORDS_(n, ...) (0 HOOKLINE_PP_EACH_##n(HOOKLINE_PLUS_WORDS_, __VA_ARGS__))
#define HOOKLINE_TOO_MANY_ARGUMENTS_ \
  "hookline: a probe has at most 12 arguments, and a string takes two; drop a field or split the hook"

#define HOOKLINE_CHECK_FIELDS_(unused, n, ...) HOOKLINE_PP_EACH_##n(HOOKLINE_CHECK_FIELD_, __VA_ARGS__)

#define HOOKLINE_CHECK_EVENT_(flags, n, ...)                                                   \
  HOOKLINE_PP_EACH_##n(HOOKLINE_CHECK_FIELD_, __VA_ARGS__)                                     \
  HOOKLINE_STATIC_ASSERT_(HOOKLINE_WORDS_(n, __VA_ARGS__) <= 12, HOOKLINE_TOO_MANY_ARGUMENTS_); \
  HOOKLINE_STATIC_ASSERT_(                                                                     \
      ((0 HOOKLINE_PP_EACH_##n(HOOKLINE_OR_FLAGS_, __VA_ARGS__)) & HOOKLINE_FIELD_AT_END) == 0, \
      "hookline: only a span has an end; use HOOKLINE_SPAN or drop at_end");                   \
  HOOKLINE_STATIC_ASSERT_((flags & HOOKLINE_HOOK_ASYNC) == 0,                                  \
                          "hookline: only a span can be async; use HOOKLINE_SPAN or drop async");

#define HOOKLINE_CHECK_SPAN_(flags, all, main, end)                                            \
  HOOKLINE_WITH_(HOOKLINE_CHECK_FIELDS_, all, ~)                                               \
  HOOKLINE_CHECK_ROOM_(flags, HOOKLINE_WORDS_ main, HOOKLINE_WORDS_ end)
#define HOOKLINE_CHECK_ROOM_(flags, main, end)                                                 \
  HOOKLINE_STATIC_ASSERT_(main <= 12 && end <= 12, HOOKLINE_TOO_MANY_ARGUMENTS_);              \
  HOOKLINE_STATIC_ASSERT_((flags & HOOKLINE_HOOK_ASYNC) == 0 || (main != 12 && end != 12),     \
                          "hookline: an async span needs one of a probe's 12 arguments for "   \
                          "its token; drop a field or split the hook");

/* clang-format on */

#endif
