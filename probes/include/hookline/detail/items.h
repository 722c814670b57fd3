/* Reads a declaration, and checks it.
 *
 * After the provider and the name come the items: a bare word is a flag of the hook, and a tuple is
 * a field. Every file pays for every declaration that it includes, so the items are read just once.
 * That gives the hook's flags and three lists of fields: all of them, those of the event or the
 * begin, and those of the end. The language's header gets these.
 *
 * A list is `n, ~, fields...`, where n counts the `~` too. HOOKLINE_PP_EACH_n walks it. A field is
 *
 *   (type, name, key, flag bits, is_result, is_label, is_at_end)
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
  HOOKLINE_PP_IF_ONE_TUPLE(item, HOOKLINE_FIELD_ITEM_, HOOKLINE_OTHER_ITEM_)(id, item)
#define HOOKLINE_OTHER_ITEM_(id, item) \
  HOOKLINE_PP_IF_TUPLE(item, HOOKLINE_LACKS_COMMA_, HOOKLINE_WORD_ITEM_)(id, item)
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

#define HOOKLINE_FIELD_ITEM_(id, item) \
  HOOKLINE_FIELD_SPREAD_(id, #item, HOOKLINE_PP_UNPACK item, , , , , ~)
#define HOOKLINE_FIELD_SPREAD_(...) HOOKLINE_FIELD_(__VA_ARGS__)
#define HOOKLINE_FIELD_(id, text, type, name, a, b, c, d, ...)                      \
  HOOKLINE_PP_SECOND(HOOKLINE_NO_FLAGS_##a##b##c(name), HOOKLINE_FLAGGED_FIELD_, ~) \
  (text, type, name, id, a, b, c, d)
#define HOOKLINE_NO_FLAGS_(name) \
  HOOKLINE_NO_NAME_##name name##_HOOKLINE_LAST_ ~, HOOKLINE_PLAIN_FIELD_,
#define HOOKLINE_PLAIN_FIELD_(text, type, name, id, ...) \
  (0, , 1, 0, (type, name, id##_field_##name, 0, 0, 0, 0))

/* What stands in the name's place in (int n), (n, int), (int n, int m) and (int, n label). A flag's
 * word alone is a name like any other. */
#define HOOKLINE_NO_NAME_ ~, HOOKLINE_NAMELESS_FIELD_,
#define HOOKLINE_NO_NAME_bool ~, HOOKLINE_MISPLACED_TYPE_,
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
#define HOOKLINE_NO_NAME_label ~, HOOKLINE_PLAIN_FIELD_,
#define HOOKLINE_NO_NAME_no_label ~, HOOKLINE_PLAIN_FIELD_,
#define HOOKLINE_NO_NAME_result ~, HOOKLINE_PLAIN_FIELD_,
#define HOOKLINE_NO_NAME_at_end ~, HOOKLINE_PLAIN_FIELD_,
#define label_HOOKLINE_LAST_ ~, HOOKLINE_UNPARTED_FLAG_,
#define no_label_HOOKLINE_LAST_ ~, HOOKLINE_UNPARTED_FLAG_,
#define result_HOOKLINE_LAST_ ~, HOOKLINE_UNPARTED_FLAG_,
#define at_end_HOOKLINE_LAST_ ~, HOOKLINE_UNPARTED_FLAG_,
#define HOOKLINE_NAMELESS_FIELD_(text, ...) \
  HOOKLINE_SLIP_("the field " text " needs a comma and a name after its type: (type, name).")
#define HOOKLINE_MISPLACED_TYPE_(text, ...) \
  HOOKLINE_SLIP_("the field " text " must be one type and then one name: (type, name).")
#define HOOKLINE_UNPARTED_FLAG_(text, ...) HOOKLINE_SLIP_("a comma is missing in `" text "`.")

/* A flag becomes its hookline_field_flag as a digit, or 9 if it is unknown. A field has at most
 * three, since label and no_label exclude each other. */
#define HOOKLINE_FLAG_BIT_ ~, 0,
#define HOOKLINE_FLAG_labelBIT_ ~, 1,
#define HOOKLINE_FLAG_no_labelBIT_ ~, 2,
#define HOOKLINE_FLAG_resultBIT_ ~, 4,
#define HOOKLINE_FLAG_at_endBIT_ ~, 8,

#define HOOKLINE_FLAGGED_FIELD_(text, type, name, id, a, b, c, d)                 \
  HOOKLINE_FLAGS_SPREAD_(text, type, name, id##_field_##name,                     \
                         HOOKLINE_PP_SECOND(HOOKLINE_FLAG_##a##BIT_, 9, ~),    \
                         HOOKLINE_PP_SECOND(HOOKLINE_FLAG_##b##BIT_, 9, ~),    \
                         HOOKLINE_PP_SECOND(HOOKLINE_FLAG_##c##d##BIT_, 9, ~))
#define HOOKLINE_FLAGS_SPREAD_(...) HOOKLINE_FLAGS_(__VA_ARGS__)
#define HOOKLINE_FLAGS_(text, type, name, key, a, b, c)                                    \
  HOOKLINE_PP_SECOND(HOOKLINE_READ_WITH_##a HOOKLINE_READ_WITH_##b HOOKLINE_READ_WITH_##c, \
                     HOOKLINE_KNOWN_FLAGS_, ~)                                             \
  (text, type, name, key, a, b, c)
#define HOOKLINE_READ_WITH_9 ~, HOOKLINE_UNKNOWN_FLAG_,
#define HOOKLINE_UNKNOWN_FLAG_(text, ...)                                                      \
  HOOKLINE_SLIP_("the field " text " has an unknown flag. After its name may come label, "     \
                 "no_label, result and at_end, with commas between them. A type with a comma " \
                 "in it needs an alias.")
#define HOOKLINE_KNOWN_FLAGS_(text, type, name, key, a, b, c)                      \
  HOOKLINE_FIELD_IN_PART_(HOOKLINE_HAS_(8, a, b, c), type, name, key, (a | b | c), \
                          HOOKLINE_HAS_(4, a, b, c), HOOKLINE_HAS_(1, a, b, c))
#define HOOKLINE_FIELD_IN_PART_(is_at_end, ...) \
  (0, , HOOKLINE_PP_CAT_(HOOKLINE_NOT_, is_at_end), is_at_end, (__VA_ARGS__, is_at_end))
#define HOOKLINE_NOT_0 1
#define HOOKLINE_NOT_1 0
#define HOOKLINE_HAS_(flag, a, b, c) \
  HOOKLINE_PP_SECOND(HOOKLINE_SAME_##flag##a HOOKLINE_SAME_##flag##b HOOKLINE_SAME_##flag##c, 0, ~)
#define HOOKLINE_SAME_11 ~, 1,
#define HOOKLINE_SAME_44 ~, 1,
#define HOOKLINE_SAME_88 ~, 1,

/* ---- The whole declaration. `kind` is EVENT_, SPAN_, or CALLS_ for vm::method. ----
 *
 * Such words end in an underscore, because a program may well have a macro named END or SPAN. */

/* HOOKLINE_DECLARE_(HOOKLINE_READ_DECLARATION_(kind, provider, name, items..., )) declares a hook.
 * The reading is done inside an argument, so that a compiler's notes on a slip are few. */
#define HOOKLINE_DECLARE_(...) HOOKLINE_DEFINE_(__VA_ARGS__)
#define HOOKLINE_DEFINE_(what, slips, ...)                        \
  HOOKLINE_DEFINE_##what(__VA_ARGS__)                             \
  HOOKLINE_STATIC_ASSERT_(!(sizeof slips - 1), "hookline:" slips)
#define HOOKLINE_DEFINE_NOTHING_(...)

/* With more than 27 items, the count is an item instead. Where the name is no word, such as a
 * string, pasting it fails and leaves HOOKLINE_NO_WORD_ alone. */
#define HOOKLINE_READ_DECLARATION_(kind, provider, name, ...)          \
  HOOKLINE_PP_IF_TUPLE(name, HOOKLINE_NAMELESS_, HOOKLINE_READ_NAMED_) \
  (kind, provider, name, HOOKLINE_PP_COUNT(__VA_ARGS__), __VA_ARGS__)
#define HOOKLINE_READ_NAMED_(kind, provider, name, n, ...)                                 \
  HOOKLINE_PP_SECOND(name##HOOKLINE_NO_WORD_ HOOKLINE_IS_ITEM_ n, HOOKLINE_READ_ITEMS_, ~) \
  (kind, provider, name, n, __VA_ARGS__)
#define HOOKLINE_NO_WORD_ ~, HOOKLINE_NAMELESS_,
#define HOOKLINE_IS_ITEM_(...) ~, HOOKLINE_OVERLONG_,
#define HOOKLINE_OVERLONG_(...) NOTHING_, " " HOOKLINE_TOO_MANY_ARGUMENTS_, ~
#define HOOKLINE_NAMELESS_(...) \
  NOTHING_, " a declaration starts with two bare words and their commas: (provider, name, ...).", ~

#define HOOKLINE_READ_ITEMS_(kind, provider, name, n, ...)                                         \
  HOOKLINE_##kind##SORTED_(provider##_##name, provider, name, HOOKLINE_PP_EACH_##n,                \
                            ~ HOOKLINE_PP_MAP_##n(HOOKLINE_ITEM_, provider##_##name, __VA_ARGS__))

#define HOOKLINE_SLIP_IN_SPAN_(flag, slip, ...) slip
#define HOOKLINE_SLIP_IN_EVENT_(flag, slip, is_main, is_end, field) \
  slip HOOKLINE_EVENT_WITH_##flag##_##is_end
#define HOOKLINE_EVENT_WITH_0_0
#define HOOKLINE_EVENT_WITH_HOOKLINE_HOOK_HOT_0
#define HOOKLINE_EVENT_WITH_HOOKLINE_HOOK_REVERSED_0
#define HOOKLINE_EVENT_WITH_HOOKLINE_HOOK_ASYNC_0 \
  " only a span can be async; use HOOKLINE_SPAN or drop async."
#define HOOKLINE_EVENT_WITH_0_1 " only a span has an end; use HOOKLINE_SPAN or drop at_end."

#define HOOKLINE_FLAG_OF_(flag, ...) | flag
#define HOOKLINE_MAIN_OF_(flag, slip, is_main, is_end, field) HOOKLINE_PP_IF_##is_main(, field)
#define HOOKLINE_END_OF_(flag, slip, is_main, is_end, field) HOOKLINE_PP_IF_##is_end(, field)
#define HOOKLINE_ANY_OF_(flag, slip, is_main, is_end, field) HOOKLINE_ANY_##is_main##is_end(field)
#define HOOKLINE_ANY_00(field)
#define HOOKLINE_ANY_01(field) , field
#define HOOKLINE_ANY_10(field) , field
#define HOOKLINE_LIST_(...) HOOKLINE_PP_COUNT(__VA_ARGS__), __VA_ARGS__

/* An event has one list, and a span has three, each in parentheses. `symbol` is a string. */
#define HOOKLINE_EVENT_SORTED_(id, provider, name, each, ...)                                     \
  EVENT_, "" each(HOOKLINE_SLIP_IN_EVENT_, __VA_ARGS__),                                          \
  id, provider, name, HOOKLINE_SYMBOL_(provider, name), (0 each(HOOKLINE_FLAG_OF_, __VA_ARGS__)), \
  HOOKLINE_LIST_(~ each(HOOKLINE_ANY_OF_, __VA_ARGS__))
#define HOOKLINE_SPAN_SORTED_(...) HOOKLINE_HALVES_SORTED_(SPAN_, HOOKLINE_HOOK_SPAN, __VA_ARGS__)
#define HOOKLINE_CALLS_SORTED_(...) \
  HOOKLINE_HALVES_SORTED_(CALLS_, HOOKLINE_HOOK_SPAN | HOOKLINE_HOOK_HAS_SHORTCUT, __VA_ARGS__)
#define HOOKLINE_HALVES_SORTED_(kind, flags, id, provider, name, each, ...) \
  SPAN_, "" each(HOOKLINE_SLIP_IN_SPAN_, __VA_ARGS__), kind,                \
  id, provider, name, HOOKLINE_SYMBOL_(provider, name),                     \
  (flags each(HOOKLINE_FLAG_OF_, __VA_ARGS__)),                             \
  (HOOKLINE_LIST_(~ each(HOOKLINE_ANY_OF_, __VA_ARGS__))),                  \
  (HOOKLINE_LIST_(~ each(HOOKLINE_MAIN_OF_, __VA_ARGS__))),                 \
  (HOOKLINE_LIST_(~ each(HOOKLINE_END_OF_, __VA_ARGS__)))
#define HOOKLINE_SYMBOL_(provider, name) HOOKLINE_PP_TEXT_(hookline.v1.provider.name)

/* HOOKLINE_WITH_(m, (list), arguments...) gives m(arguments..., list). */
#define HOOKLINE_WITH_(m, list, ...) HOOKLINE_WITH_SPREAD_(m, __VA_ARGS__, HOOKLINE_PP_UNPACK list)
#define HOOKLINE_WITH_SPREAD_(m, ...) m(__VA_ARGS__)

/* ---- What only the compiler can check ----
 *
 * The language's HOOKLINE_NAME_TYPE_ declares hookline_code_of_KEY, the field's hookline_type. No
 * assertion is a bare comparison, for which g++ would print all of its notes a second time. */

#define HOOKLINE_CHECK_FIELD_(type, name, key, flags, is_result, is_label, ...)            \
  HOOKLINE_NAME_TYPE_(type, key)                                                           \
  HOOKLINE_STATIC_ASSERT_(!(hookline_code_of_##key == 0),                                  \
                          "hookline: the field " #name " must be " HOOKLINE_FIELD_TYPES_); \
  HOOKLINE_CHECK_LABEL_##is_label(type, name, key, flags)
#define HOOKLINE_CHECK_LABEL_0(...)
#define HOOKLINE_CHECK_LABEL_1(type, name, key, flags)                                         \
  HOOKLINE_STATIC_ASSERT_(!(flags & HOOKLINE_FIELD_NO_LABEL),                                  \
                          "hookline: the field " #name " is flagged both label and no_label"); \
  HOOKLINE_STATIC_ASSERT_(!(+hookline_code_of_##key == HOOKLINE_TYPE_LEVEL),                   \
                          "hookline: the field " #name " is a level, which is measured and "   \
                          "cannot be a label; drop the flag, or use an integer");

#define HOOKLINE_CHECK_FIELDS_(unused, n, ...) \
  HOOKLINE_PP_EACH_##n(HOOKLINE_CHECK_FIELD_, __VA_ARGS__)

/* Five fields and a token always fit. */
#define HOOKLINE_CHECK_ROOM_(flags, n, ...) \
  HOOKLINE_PP_SECOND(HOOKLINE_FITS_##n, HOOKLINE_COUNT_WORDS_, ~)(flags, n, __VA_ARGS__)
#define HOOKLINE_FITS_1 ~, HOOKLINE_PP_DROP,
#define HOOKLINE_FITS_2 ~, HOOKLINE_PP_DROP,
#define HOOKLINE_FITS_3 ~, HOOKLINE_PP_DROP,
#define HOOKLINE_FITS_4 ~, HOOKLINE_PP_DROP,
#define HOOKLINE_FITS_5 ~, HOOKLINE_PP_DROP,
#define HOOKLINE_FITS_6 ~, HOOKLINE_PP_DROP,
#define HOOKLINE_COUNT_WORDS_(flags, n, ...) \
  HOOKLINE_CHECK_WORDS_(flags, (0 HOOKLINE_PP_EACH_##n(HOOKLINE_PLUS_WORDS_, __VA_ARGS__)))
#define HOOKLINE_PLUS_WORDS_(type, name, key, ...) + HOOKLINE_TYPE_WORDS(hookline_code_of_##key)
#define HOOKLINE_CHECK_WORDS_(flags, words)                                                      \
  HOOKLINE_STATIC_ASSERT_(!(words > HOOKLINE_MAX_ARGUMENTS),                                     \
                          "hookline: " HOOKLINE_TOO_MANY_ARGUMENTS_);                            \
  HOOKLINE_STATIC_ASSERT_(words != HOOKLINE_MAX_ARGUMENTS || (flags & HOOKLINE_HOOK_ASYNC) == 0, \
                          "hookline: an async span needs one of a probe's 12 arguments for "     \
                          "its token; drop a field or split the hook");
#define HOOKLINE_TOO_MANY_ARGUMENTS_ \
  "a probe has at most 12 arguments, and a string takes two; drop a field or split the hook"

#define HOOKLINE_CHECK_EVENT_(flags, n, ...)               \
  HOOKLINE_PP_EACH_##n(HOOKLINE_CHECK_FIELD_, __VA_ARGS__) \
  HOOKLINE_CHECK_ROOM_(flags, n, __VA_ARGS__)
#define HOOKLINE_CHECK_SPAN_(flags, all, main, at_end) \
  HOOKLINE_WITH_(HOOKLINE_CHECK_FIELDS_, all, ~)       \
  HOOKLINE_WITH_(HOOKLINE_CHECK_ROOM_, main, flags)    \
  HOOKLINE_WITH_(HOOKLINE_CHECK_ROOM_, at_end, flags)

/* clang-format on */

#endif
