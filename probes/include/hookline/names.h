/* Names that a runtime makes as it runs, such as those of the methods that it compiles. These two
 * functions come with the fast lane. Any thread may call them, but no signal handler. */
#ifndef HOOKLINE_NAMES_H
#define HOOKLINE_NAMES_H

#include <stddef.h>

#ifdef __GNUC__
#define HOOKLINE_API __attribute__((visibility("default")))
#else
#define HOOKLINE_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The one copy of this text, up to its first NUL. Null without memory. The copy is kept until it
 * has been retired as often as it was interned. */
HOOKLINE_API const char* hookline_intern(const char* text, size_t size);

/* Gives back what hookline_intern returned. For a Symbol whose text you keep yourself, it says that
 * you are about to free or change that text. Either way, no hook may be given the name afterwards.
 * Calls that have begun under it still end as usual, and its row keeps its counts. */
HOOKLINE_API void hookline_retire(const char* name);

#ifdef __cplusplus
}
#endif

#endif
