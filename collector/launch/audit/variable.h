/* The audit library's item in LD_AUDIT, and the forms that it takes.
 *
 * A 32-bit loader cannot load the library, and says so on standard error. A parent that has the
 * library leaves it out for such a child (passing.h), but a static or a Go parent passes LD_AUDIT
 * on as it is. Such a parent gets the path with $PLATFORM in it, which each loader replaces by the
 * name of its own platform. For a 32-bit loader, that leads to launch/audit_32.c.
 *
 * Every other process sees _PLATFORM there, which is an ordinary folder, because a shell that
 * evaluates its environment would take the dollar sign for its own. The two forms have the same
 * length, so the library can turn one into the other in place. */
#ifndef HOOKLINE_AUDIT_VARIABLE_H
#define HOOKLINE_AUDIT_VARIABLE_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HL_AUDITORS "LD_AUDIT="

/* The end of the library's path, by which it is known among the user's own. */
#define HL_AUDIT_LIBRARY_NAME "hookline-audit.so"

/* The library's folder. A path without it, as on arm64, has no form by platform. */
#define HL_PLAIN_FOLDER "_PLATFORM"

enum hl_form { HL_PLAIN, HL_BY_PLATFORM, HL_WITHHELD };

bool hl_is_audit_library(const char* item, size_t length);

/* Changes a list of paths in place. It never grows. */
void hl_rewrite_list(char* list, enum hl_form form);

/* The number of pointers that hl_rewrite needs as its room, or 0 if it would change nothing. */
size_t hl_room_to_rewrite(char* const* environment, enum hl_form form);

/* A copy of the environment, which names the library in that form. It makes no system call. */
char* const* hl_rewrite(char* const* environment, enum hl_form form, char** room);

#ifdef __cplusplus
}
#endif

#endif
