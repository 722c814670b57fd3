/* With an audit library present, glibc fixes the size of static TLS before it loads the program's
 * libraries. One that needs much of it, such as jemalloc or a sanitizer, then fails to load. A
 * generous allowance for everybody would come out of every thread's stack, so a program that needs
 * more is executed again, before any of it has run, with just that much.
 *
 * For the same reason, a library that does not insist on static TLS gets none, though alone it
 * would. The loader then calls malloc when a thread first uses that TLS. That is fatal in malloc
 * itself, in the C++ runtime while it throws bad_alloc, and in a signal handler. So the TLS of such
 * libraries is made static (pinned_tls.h). To do that for all would cost most programs a restart.
 *
 * The static block's alignment is fixed early too. A program with a library that needs a wider one
 * must do without the audit library. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Takes the allowance back out of the environment, where the loader has already read it. */
void take_back_tls_allowance(void);

enum tls_need { NOTHING_MORE, MORE_STATIC_TLS, NO_AUDIT_LIBRARY };

/* For each file that is loaded at start-up. */
enum tls_need add_tls_of(const struct link_map* library, bool may_pin);

/* Returns only if it fails. */
void restart_with_more_static_tls(void);
