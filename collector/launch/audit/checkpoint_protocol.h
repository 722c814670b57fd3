/* How the audit library in a traced process talks to `hookline run`.
 *
 * The variable lists abstract socket names, separated by commas, so that runs can nest. A name
 * starts with the number of seccomp filters that its collector has. The process connects, sends
 * one hl_checkpoint byte, and waits for an hl_answer. The answer to HL_EXECUTED comes with the
 * descriptor of the hl_board. */
#ifndef HOOKLINE_CHECKPOINT_PROTOCOL_H
#define HOOKLINE_CHECKPOINT_PROTOCOL_H

#include <hookline_bpf/process_abi.h>

#define HL_SOCKETS_VARIABLE "HOOKLINE_RUN_SOCKETS"

/* What audit/runtimes.h gives to the runtimes: `runtime:event=value`, separated by commas.
 * A space would break a script that evaluates the output of `env`. */
#define HL_GIFTS_VARIABLE "HOOKLINE_FOR_RUNTIMES"

/* The names given with --launcher, separated by commas. */
#define HL_LAUNCHERS_VARIABLE "HOOKLINE_LAUNCHERS"

/* .NET waits just before it opens this assembly. */
#define HL_DOTNET_LIBRARY "libcoreclr.so"
#define HL_FIRST_DOTNET_ASSEMBLY "System.Private.CoreLib.dll"

enum { HL_MAX_COLLECTORS = 4 };

enum hl_checkpoint {
  HL_EXECUTED = 1,         /* before any of the program's code */
  HL_IN_CHILD = 2,         /* before fork returns there */
  HL_LOADED = 3,           /* after a dlopen, before the library's constructors */
  HL_RESTARTING = 4,       /* nothing has run, and the same program is about to be executed again */
  HL_SWITCHED_HOTSPOT = 5, /* the audit library has turned this runtime's switches on */
  HL_SWITCHED_RUBY = 6,
  HL_SWITCHED_PHP = 7
};

struct hl_answer {
  __u32 pid;
  __u16 traced;    /* so a forked child should wait too */
  __u16 ask_again; /* a library could not be attached before its relocation */
};

enum { HL_PATIENCE_SECONDS = 5 };

#endif
