/* Keeps the loader from calling the program's allocator before the program has started.
 *
 * Beside an audit library, the loader of glibc 2.35 to 2.40 allocates a small table for its own
 * imports, and does so with the program's calloc. At that time no constructor has run, and libc has
 * no environment yet. An allocator that is started so early misses its settings, or crashes.
 *
 * The loader finds calloc as dlsym would, so the audit library can answer that one call itself. The
 * loader never frees the table. */
#pragma once

/* What the loader should use in place of the program's calloc. */
void* wrap_loaders_calloc(void* programs_calloc);

/* From here on, every call is passed on. */
void end_early_calloc(void);
