/* Decides whether a program that is about to be executed gets the audit library.
 *
 * LD_AUDIT is inherited, and a loader that cannot load the library says so on standard error. So
 * the collector, before it starts the command, and the audit library, before each later exec, look
 * at the program and at the library. Where the two do not fit, the library is withheld: the program
 * runs as it would alone, and the report says that it was not held. */
#ifndef HOOKLINE_AUDIT_PASSING_H
#define HOOKLINE_AUDIT_PASSING_H

#include "launch/audit/variable.h"

#ifdef __cplusplus
extern "C" {
#endif

struct hl_program {
  const char* path;    /* empty if `folder` is the program itself, as for execveat */
  int folder;          /* a descriptor, or AT_FDCWD */
  const char* folders; /* the PATH in which a name without a slash is looked for, or null */
};

/* The program that execvp would find in a process with that environment. */
struct hl_program hl_on_path(const char* name, char* const* environment);

/* False also if the environment does not name the library. */
bool hl_must_withhold(struct hl_program program, char* const* words, char* const* environment);

/* For a program that is known to pass LD_AUDIT on unchecked. */
bool hl_must_withhold_from_launcher(const char* path, char* const* words, char* const* environment);

#ifdef __cplusplus
}
#endif

#endif
