/* With an audit library present, glibc fixes the size of static TLS before it loads the program's
 * libraries. One that needs much of it, such as jemalloc or a sanitizer, then fails to load. A
 * generous allowance for everybody would come out of every thread's stack, so a program that needs
 * more is executed again, before any of it has run, with just that much.
 *
 * No allowance helps two kinds of library, so their programs must do without the audit library:
 *
 * - One whose TLS is aligned more widely than the static block, which is fixed by then too.
 * - An allocator that has ordinary TLS. Alone, each library that is loaded at start-up gets static
 *   TLS. Here the loader asks malloc for it on first use, and that malloc asks for its TLS again.
 */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Takes the allowance back out of the environment, where the loader has already read it. */
void take_back_tls_allowance(void);

enum tls_need { NOTHING_MORE, MORE_STATIC_TLS, NO_AUDIT_LIBRARY };

/* For each file that is loaded at start-up. */
enum tls_need add_tls_of(const struct link_map* library);

/* Returns only if it fails. */
void restart_with_more_static_tls(void);
