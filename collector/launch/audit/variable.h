/* Takes the audit library's item out of LD_AUDIT, and leaves the user's own. */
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

bool hl_is_audit_library(const char* item, size_t length);

/* Changes a list of paths in place. */
void hl_remove_library(char* list);

/* The number of pointers that hl_without_library needs as its room, or 0 if the environment does
 * not name the library. */
size_t hl_room_for_copy(char* const* environment);

/* A copy of the environment. It makes no system call. */
char* const* hl_without_library(char* const* environment, char** room);

#ifdef __cplusplus
}
#endif

#endif
