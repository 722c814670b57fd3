/* Declare a hook once, and fire it anywhere. Header-only, for C99 and C++14.
 *
 *   namespace shop {
 *   HOOKLINE_HOOK(shop, order_placed, (std::uint64_t, id), (std::string_view, country));
 *   HOOKLINE_SPAN(shop, checkout, (std::string_view, payment));
 *   }
 *
 *   void buy() {
 *     HOOKLINE_SCOPE(shop::checkout, "card");
 *     HOOKLINE_FIRE(shop::order_placed, next_id(), "NZ");
 *   }
 *
 * C names the same hooks shop_order_placed and shop_checkout, and so may C++.
 *
 *   HOOKLINE_FIRE --- gate shut: two instructions, and no argument is evaluated
 *                 \-- gate open --+-- USDT probe shop:order_placed (hookline run, bpftrace)
 *                                 +-- listeners (<hookline/registry.h>)
 *
 * A field is (type, name, flags...). Its type is an integer, an enum, bool, float, double, a
 * pointer, const char*, or one of those in <hookline/types.h>. Its flags are:
 *
 *   label      the collector keeps a row for each value; strings and Symbols have it already
 *   no_label   a string or Symbol that would make too many rows
 *   result     a listener may write it; pass a variable in C++, and its address in C
 *   at_end     the span's end carries it
 *
 * A bare word among the fields is a flag of the hook:
 *
 *   hot        it may fire on every call or object, so the collector never traps it unasked
 *   reversed   agents hear it in reverse order
 *   async      the span may end on another thread
 *
 * Hooks are real on 64-bit Linux for x86-64 and arm64, where HOOKLINE_ACTIVE is 1. Elsewhere, and
 * under -DHOOKLINE_DISABLE, they are still type-checked and compile to nothing. */
#ifndef HOOKLINE_HOOK_H
#define HOOKLINE_HOOK_H

#include <hookline/detail/fire.h>

/* HOOKLINE_HOOK(provider, name, fields and flags...) declares an event, at namespace scope. */
#define HOOKLINE_HOOK(...) HOOKLINE_DECLARE_(HOOKLINE_READ_DECLARATION_(EVENT_, __VA_ARGS__, ))

/* HOOKLINE_SPAN(provider, name, fields and flags...) declares a begin and its end. */
#define HOOKLINE_SPAN(...) HOOKLINE_DECLARE_(HOOKLINE_READ_DECLARATION_(SPAN_, __VA_ARGS__, ))

/* HOOKLINE_FIRE(hook, values...) fires an event. */
#define HOOKLINE_FIRE(...) HOOKLINE_FIRE_(__VA_ARGS__, 0)

/* The same, but agents hear this one in reverse order. */
#define HOOKLINE_FIRE_REVERSED(...) HOOKLINE_FIRE_(__VA_ARGS__, HOOKLINE_DISPATCH_REVERSED)

/* HOOKLINE_SCOPE(span, values...) begins a span, and ends it with the enclosing scope. */
#define HOOKLINE_SCOPE(...) \
  HOOKLINE_NAMED_SCOPE(HOOKLINE_PP_CAT(hookline_scope_, __COUNTER__), __VA_ARGS__)

/* The same, with a variable whose `at_end` member holds the fields for the end. */
#define HOOKLINE_NAMED_SCOPE(variable, ...) HOOKLINE_SCOPE_(variable, __VA_ARGS__, 0)

/* HOOKLINE_BEGIN(span, values...) returns the hookline_token for HOOKLINE_END. */
#define HOOKLINE_BEGIN(...) HOOKLINE_BEGIN_(__VA_ARGS__, 0)

/* HOOKLINE_END(span, token, at_end values...) ends a span, if its begin fired. Unless the span is
 * `async`, end it on the thread that began it. Give all of the values, or none for zeros. The token
 * is always evaluated, once. */
#define HOOKLINE_END(...)                                                                 \
  HOOKLINE_PP_SECOND(HOOKLINE_PP_CAT(HOOKLINE_END_WITH_, HOOKLINE_PP_COUNT(__VA_ARGS__)), \
                     HOOKLINE_END_, ~)                                                    \
  (__VA_ARGS__, 0)

/* True while somebody looks at an event or a span. It guards costly preparation. */
#if HOOKLINE_ACTIVE
#define HOOKLINE_ENABLED(hook) (__builtin_expect(hookline_is_open_(HOOKLINE_GATE_(hook)), 0) != 0)
#define HOOKLINE_WAS_BEGUN_(token) (__builtin_expect((token).bits != 0, 0) != 0)
#else
#define HOOKLINE_ENABLED(hook) (sizeof(HOOKLINE_IDENTITY_(hook)) == 0)
#define HOOKLINE_WAS_BEGUN_(token) (sizeof(token) == 0)
#endif

#define HOOKLINE_SCOPE_(...) HOOKLINE_SCOPE_VARIABLE_(__VA_ARGS__)

/* A complaint about the number of arguments here means that the values do not match the declared
 * fields. The compiler counts one more than you wrote. */
#define HOOKLINE_FIRE_(hook, ...) \
  (HOOKLINE_ENABLED(hook) ? HOOKLINE_CALL_FIRE_(hook, __VA_ARGS__) : (void)0)
#define HOOKLINE_BEGIN_(span, ...) \
  (HOOKLINE_ENABLED(span) ? HOOKLINE_CALL_BEGIN_(span, __VA_ARGS__) : hookline_token_of_(0))
#define HOOKLINE_END_(span, token, ...)                       \
  do {                                                        \
    const hookline_token hookline_ending = (token);           \
    if (HOOKLINE_WAS_BEGUN_(hookline_ending))                 \
      HOOKLINE_CALL_END_(span, hookline_ending, __VA_ARGS__); \
  } while (0)
#define HOOKLINE_END_WITH_2 ~, HOOKLINE_END_WITH_ZEROS_
#define HOOKLINE_END_WITH_1 ~, HOOKLINE_END_WITHOUT_TOKEN_
#define HOOKLINE_END_WITHOUT_TOKEN_(...)                                                 \
  do {                                                                                   \
    HOOKLINE_STATIC_ASSERT_(0,                                                           \
                            "hookline: HOOKLINE_END takes the span, and then the token " \
                            "that HOOKLINE_BEGIN returned");                             \
  } while (0)

#define HOOKLINE_FIRE_IS_FOR_EVENTS_ \
  "hookline: HOOKLINE_FIRE is for events; begin a span with HOOKLINE_SCOPE or HOOKLINE_BEGIN"
#define HOOKLINE_ONLY_SPANS_BEGIN_ \
  "hookline: only a span begins and ends; use HOOKLINE_FIRE, or declare it with HOOKLINE_SPAN"

#ifdef __cplusplus
#include <hookline/detail/language_cxx.h>
#else
#include <hookline/detail/language_c.h>
#endif

#endif
