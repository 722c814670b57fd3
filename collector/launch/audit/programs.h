/* Tells from a program's file what the audit library would do to it. */
#pragma once

#include "launch/audit/passing.h"

enum program_kind {
  NO_PROGRAM, /* the exec will fail, or a shell will read the file */
  /* glibc's loader loads the library, which then checks the programs that this one executes. */
  CHECKING_PROGRAM,
  /* It is static, or has another loader. It ignores LD_AUDIT, and passes it on unchecked. */
  UNCHECKING_PROGRAM,
  /* The variable would harm it: it is 32-bit, of another architecture, privileged or an emulator.
   */
  UNFIT_PROGRAM
};

enum program_user { AS_THIS_USER, AS_ANY_USER };

/* A script is of its interpreter's kind. */
enum program_kind hl_kind_of(struct hl_program program, enum program_user user);
