/* Decides whether hooks are real on this platform, and names the attributes that they need. */
#ifndef HOOKLINE_DETAIL_PLATFORM_H
#define HOOKLINE_DETAIL_PLATFORM_H

#if !defined(HOOKLINE_DISABLE) && defined(__linux__) && defined(__GNUC__) && defined(__LP64__) && \
    (defined(__x86_64__) || defined(__AARCH64EL__))
#define HOOKLINE_ACTIVE 1
#else
#define HOOKLINE_ACTIVE 0
#endif

#ifdef __GNUC__
#define HOOKLINE_UNUSED_ __attribute__((unused))
#define HOOKLINE_INLINE_ __attribute__((always_inline, unused)) inline
#else
#define HOOKLINE_UNUSED_
#define HOOKLINE_INLINE_ inline
#endif

#if HOOKLINE_ACTIVE
/* Gates belong to a module, so no function that names one may be interposed by another module. */
#define HOOKLINE_HIDDEN_ __attribute__((visibility("hidden")))
/* Without `inline`, gcc may keep the function of a hook that is never used. */
#define HOOKLINE_COLD_ __attribute__((noinline, unused)) inline
#else
#define HOOKLINE_HIDDEN_
#define HOOKLINE_COLD_ HOOKLINE_INLINE_
#endif

/* gcc remarks on `noinline` beside `inline`. */
#if HOOKLINE_ACTIVE && !defined(__clang__)
#define HOOKLINE_QUIET_BEGIN_ \
  _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wattributes\"")
#define HOOKLINE_QUIET_END_ _Pragma("GCC diagnostic pop")
#else
#define HOOKLINE_QUIET_BEGIN_
#define HOOKLINE_QUIET_END_
#endif

#ifdef __cplusplus
#define HOOKLINE_BIT_CAST_(type, value) reinterpret_cast<type>(value)
#define HOOKLINE_NUMBER_CAST_(type, value) static_cast<type>(value)
#define HOOKLINE_NULL_ nullptr
#else
#define HOOKLINE_BIT_CAST_(type, value) ((type)(value))
#define HOOKLINE_NUMBER_CAST_(type, value) ((type)(value))
#define HOOKLINE_NULL_ NULL
#endif

#endif
