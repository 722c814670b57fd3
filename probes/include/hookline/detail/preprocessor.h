/* General preprocessor tools, in strict C11 and C++17: no __VA_OPT__, no empty variadic list. */
#ifndef HOOKLINE_DETAIL_PREPROCESSOR_H
#define HOOKLINE_DETAIL_PREPROCESSOR_H

#define HOOKLINE_PP_CAT(a, b) HOOKLINE_PP_CAT_(a, b)
#define HOOKLINE_PP_CAT_(a, b) a##b
#define HOOKLINE_PP_TEXT(x) HOOKLINE_PP_TEXT_(x)
#define HOOKLINE_PP_TEXT_(x) #x
#define HOOKLINE_PP_UNPACK(...) __VA_ARGS__
#define HOOKLINE_PP_DROP(...)

/* A macro that expands to `~, x,` in front of a default makes x the second argument. */
#define HOOKLINE_PP_SECOND(...) HOOKLINE_PP_SECOND_(__VA_ARGS__)
#define HOOKLINE_PP_SECOND_(first, second, ...) second

#define HOOKLINE_PP_IS_TUPLE(x) HOOKLINE_PP_SECOND(HOOKLINE_PP_TUPLE_MARK_ x, 0, ~)
#define HOOKLINE_PP_TUPLE_MARK_(...) ~, 1,

#define HOOKLINE_PP_COUNT(...)                                                                    \
  HOOKLINE_PP_COUNT_(__VA_ARGS__, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, \
                     12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, ~)
#define HOOKLINE_PP_COUNT_(a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15, a16,  \
                           a17, a18, a19, a20, a21, a22, a23, a24, a25, a26, a27, a28, count, ...) \
  count

/* Expands m(c, item) for each of up to 28 items. */
#define HOOKLINE_PP_EACH(m, c, ...) \
  HOOKLINE_PP_CAT(HOOKLINE_PP_EACH_, HOOKLINE_PP_COUNT(__VA_ARGS__))(m, c, __VA_ARGS__)
#define HOOKLINE_PP_EACH_1(m, c, x) m(c, x)
#define HOOKLINE_PP_EACH_2(m, c, x, ...) m(c, x) HOOKLINE_PP_EACH_1(m, c, __VA_ARGS__)
#define HOOKLINE_PP_EACH_3(m, c, x, ...) m(c, x) HOOKLINE_PP_EACH_2(m, c, __VA_ARGS__)
#define HOOKLINE_PP_EACH_4(m, c, x, ...) m(c, x) HOOKLINE_PP_EACH_3(m, c, __VA_ARGS__)
#define HOOKLINE_PP_EACH_5(m, c, x, ...) m(c, x) HOOKLINE_PP_EACH_4(m, c, __VA_ARGS__)
#define HOOKLINE_PP_EACH_6(m, c, x, ...) m(c, x) HOOKLINE_PP_EACH_5(m, c, __VA_ARGS__)
#define HOOKLINE_PP_EACH_7(m, c, x, ...) m(c, x) HOOKLINE_PP_EACH_6(m, c, __VA_ARGS__)
#define HOOKLINE_PP_EACH_8(m, c, x, ...) m(c, x) HOOKLINE_PP_EACH_7(m, c, __VA_ARGS__)
#define HOOKLINE_PP_EACH_9(m, c, x, ...) m(c, x) HOOKLINE_PP_EACH_8(m, c, __VA_ARGS__)
#define HOOKLINE_PP_EACH_10(m, c, x, ...) m(c, x) HOOKLINE_PP_EACH_9(m, c, __VA_ARGS__)
#define HOOKLINE_PP_EACH_11(m, c, x, ...) m(c, x) HOOKLINE_PP_EACH_10(m, c, __VA_ARGS__)
#define HOOKLINE_PP_EACH_12(m, c, x, ...) m(c, x) HOOKLINE_PP_EACH_11(m, c, __VA_ARGS__)
#define HOOKLINE_PP_EACH_13(m, c, x, ...) m(c, x) HOOKLINE_PP_EACH_12(m, c, __VA_ARGS__)
#define HOOKLINE_PP_EACH_14(m, c, x, ...) m(c, x) HOOKLINE_PP_EACH_13(m, c, __VA_ARGS__)
#define HOOKLINE_PP_EACH_15(m, c, x, ...) m(c, x) HOOKLINE_PP_EACH_14(m, c, __VA_ARGS__)
#define HOOKLINE_PP_EACH_16(m, c, x, ...) m(c, x) HOOKLINE_PP_EACH_15(m, c, __VA_ARGS__)
#define HOOKLINE_PP_EACH_17(m, c, x, ...) m(c, x) HOOKLINE_PP_EACH_16(m, c, __VA_ARGS__)
#define HOOKLINE_PP_EACH_18(m, c, x, ...) m(c, x) HOOKLINE_PP_EACH_17(m, c, __VA_ARGS__)
#define HOOKLINE_PP_EACH_19(m, c, x, ...) m(c, x) HOOKLINE_PP_EACH_18(m, c, __VA_ARGS__)
#define HOOKLINE_PP_EACH_20(m, c, x, ...) m(c, x) HOOKLINE_PP_EACH_19(m, c, __VA_ARGS__)
#define HOOKLINE_PP_EACH_21(m, c, x, ...) m(c, x) HOOKLINE_PP_EACH_20(m, c, __VA_ARGS__)
#define HOOKLINE_PP_EACH_22(m, c, x, ...) m(c, x) HOOKLINE_PP_EACH_21(m, c, __VA_ARGS__)
#define HOOKLINE_PP_EACH_23(m, c, x, ...) m(c, x) HOOKLINE_PP_EACH_22(m, c, __VA_ARGS__)
#define HOOKLINE_PP_EACH_24(m, c, x, ...) m(c, x) HOOKLINE_PP_EACH_23(m, c, __VA_ARGS__)
#define HOOKLINE_PP_EACH_25(m, c, x, ...) m(c, x) HOOKLINE_PP_EACH_24(m, c, __VA_ARGS__)
#define HOOKLINE_PP_EACH_26(m, c, x, ...) m(c, x) HOOKLINE_PP_EACH_25(m, c, __VA_ARGS__)
#define HOOKLINE_PP_EACH_27(m, c, x, ...) m(c, x) HOOKLINE_PP_EACH_26(m, c, __VA_ARGS__)
#define HOOKLINE_PP_EACH_28(m, c, x, ...) m(c, x) HOOKLINE_PP_EACH_27(m, c, __VA_ARGS__)

#endif
