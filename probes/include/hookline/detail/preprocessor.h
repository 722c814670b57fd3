/* General preprocessor tools, in strict C99 and C++14: no __VA_OPT__, no empty variadic list. */
#ifndef HOOKLINE_DETAIL_PREPROCESSOR_H
#define HOOKLINE_DETAIL_PREPROCESSOR_H

#define HOOKLINE_PP_CAT(a, b) HOOKLINE_PP_CAT_(a, b)
#define HOOKLINE_PP_CAT_(a, b) a##b
#define HOOKLINE_PP_TEXT(x) HOOKLINE_PP_TEXT_(x)
#define HOOKLINE_PP_TEXT_(x) #x
#define HOOKLINE_PP_UNPACK(...) __VA_ARGS__
#define HOOKLINE_PP_DROP(...)
#define HOOKLINE_PP_IF_0(...)
#define HOOKLINE_PP_IF_1(...) __VA_ARGS__

/* A macro that expands to `~, x,` in front of a default makes x the second argument. */
#define HOOKLINE_PP_SECOND(...) HOOKLINE_PP_SECOND_(__VA_ARGS__)
#define HOOKLINE_PP_SECOND_(first, second, ...) second

/* Each gives `yes` or `no`. IF_TUPLE asks only whether x starts with a parenthesis. */
#define HOOKLINE_PP_IF_TUPLE(x, yes, no) HOOKLINE_PP_THIRD_(HOOKLINE_PP_SHIFT_ x, yes, no, ~)
#define HOOKLINE_PP_IF_EMPTY(x, yes, no) \
  HOOKLINE_PP_THIRD_(HOOKLINE_PP_FIRST_ x(HOOKLINE_PP_SHIFT_)(), yes, no, ~)
#define HOOKLINE_PP_IF_ONE_TUPLE(x, yes, no) \
  HOOKLINE_PP_THIRD_(HOOKLINE_PP_SKIP_ x(HOOKLINE_PP_SHIFT_)(), yes, no, ~)
#define HOOKLINE_PP_SKIP_(...) HOOKLINE_PP_FIRST_
#define HOOKLINE_PP_SHIFT_(...) ~,
#define HOOKLINE_PP_FIRST_(...) HOOKLINE_PP_FIRST_OF_(__VA_ARGS__, ~)
#define HOOKLINE_PP_FIRST_OF_(first, ...) first
#define HOOKLINE_PP_THIRD_(...) HOOKLINE_PP_THIRD_OF_(__VA_ARGS__)
#define HOOKLINE_PP_THIRD_OF_(first, second, third, ...) third

#define HOOKLINE_PP_COUNT(...)                                                                    \
  HOOKLINE_PP_COUNT_(__VA_ARGS__, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, \
                     12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, ~)
#define HOOKLINE_PP_COUNT_(a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15, a16,  \
                           a17, a18, a19, a20, a21, a22, a23, a24, a25, a26, a27, a28, count, ...) \
  count

/* clang-format off */

/* HOOKLINE_PP_MAP_n(m, c, n arguments) gives `, m(c, x)` for each argument but the last. */
#define HOOKLINE_PP_MAP_1(m, c, last)
#define HOOKLINE_PP_MAP_2(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_1(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_3(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_2(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_4(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_3(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_5(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_4(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_6(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_5(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_7(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_6(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_8(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_7(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_9(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_8(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_10(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_9(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_11(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_10(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_12(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_11(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_13(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_12(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_14(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_13(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_15(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_14(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_16(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_15(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_17(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_16(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_18(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_17(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_19(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_18(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_20(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_19(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_21(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_20(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_22(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_21(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_23(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_22(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_24(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_23(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_25(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_24(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_26(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_25(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_27(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_26(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_28(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_27(m, c, __VA_ARGS__)

/* HOOKLINE_PP_EACH_n(m, n arguments) gives `m x` for each argument but the first, so a list with
 * no tuples still has one argument. Taking three at a time keeps a compiler's notes short. */
#define HOOKLINE_PP_EACH_1(m, h)
#define HOOKLINE_PP_EACH_2(m, h, a) m a
#define HOOKLINE_PP_EACH_3(m, h, a, b) m a m b
#define HOOKLINE_PP_EACH_4(m, h, a, b, c) m a m b m c
#define HOOKLINE_PP_EACH_5(m, h, a, b, c, d) m a m b m c m d
#define HOOKLINE_PP_EACH_6(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_3(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_7(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_4(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_8(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_5(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_9(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_6(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_10(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_7(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_11(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_8(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_12(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_9(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_13(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_10(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_14(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_11(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_15(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_12(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_16(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_13(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_17(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_14(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_18(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_15(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_19(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_16(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_20(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_17(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_21(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_18(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_22(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_19(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_23(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_20(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_24(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_21(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_25(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_22(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_26(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_23(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_27(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_24(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_28(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_25(m, ~, __VA_ARGS__)

/* clang-format on */

#endif
