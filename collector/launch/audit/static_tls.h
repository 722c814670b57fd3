/* With an audit library present, glibc fixes the size of static TLS before it loads the program's
 * libraries. One that needs much of it, such as jemalloc or a sanitizer, then fails to load. A
 * generous allowance for everybody would come out of every thread's stack, so a program that needs
 * more is executed again, before any of it has run, with just that much. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Takes the allowance back out of the environment, where the loader has already read it. */
void take_back_tls_allowance(void);

/* Adds a library that is loaded at start-up. Returns whether the allowance is now too small. */
bool outgrows_static_tls(const struct link_map* library);

/* Returns only if it fails. */
void restart_with_more_static_tls(void);
