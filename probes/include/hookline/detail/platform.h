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
/* gcc remarks on that pair of words, and on `hidden` inside an unnamed namespace. */
#define HOOKLINE_QUIET_BEGIN_ \
  _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wattributes\"")
#define HOOKLINE_QUIET_END_ _Pragma("GCC diagnostic pop")
#else
#define HOOKLINE_HIDDEN_
#define HOOKLINE_QUIET_BEGIN_
#define HOOKLINE_QUIET_END_
#define HOOKLINE_COLD_ HOOKLINE_INLINE_
#endif

/* clang -Wpedantic holds assembly text to C's limit on the length of a string. */
#ifdef __clang__
#define HOOKLINE_LONG_TEXT_BEGIN_ \
  _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Woverlength-strings\"")
#define HOOKLINE_LONG_TEXT_END_ _Pragma("clang diagnostic pop")
#else
#define HOOKLINE_LONG_TEXT_BEGIN_
#define HOOKLINE_LONG_TEXT_END_
#endif

#ifdef __cplusplus
#define HOOKLINE_BIT_CAST_(type, value) reinterpret_cast<type>(value)
#else
#define HOOKLINE_BIT_CAST_(type, value) ((type)(value))
#endif

#endif
