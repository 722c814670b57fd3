/* Decides whether a program that is about to be executed gets the audit library.
 *
 * LD_AUDIT is inherited, and a loader that cannot load the library says so on standard error. So
 * the collector, before it starts the command, and the audit library, before each later exec, look
 * at the program and at the library. Where the two do not fit, the library is withheld: the program
 * runs as it would alone, and the report says that it was not held. */
#ifndef HOOKLINE_AUDIT_PASSING_H
#define HOOKLINE_AUDIT_PASSING_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The end of the library's name, by which one is known among the user's own. */
#define HL_AUDIT_LIBRARY_NAME "hookline-audit.so"

struct hl_program {
  const char* path;    /* empty if `folder` is the program itself, as for execveat */
  int folder;          /* a descriptor, or AT_FDCWD */
  const char* folders; /* the PATH in which a name without a slash is looked for, or null */
};

/* True also if the environment does not name the library. */
bool hl_can_pass_on(struct hl_program program, char* const* environment);

/* The number of pointers that hl_withhold needs as its room. */
size_t hl_room_to_withhold(char* const* environment);

/* The same environment without the library. It makes no system call. */
char* const* hl_withhold(char* const* environment, char** room);

#ifdef __cplusplus
}
#endif

#endif
