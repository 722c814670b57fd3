/* How the audit library in a traced process talks to `hookline run`.
 *
 * The variable lists abstract socket names, separated by commas, so that runs can nest. A name
 * starts with the number of seccomp filters that its collector has. The process connects, sends
 * one hl_checkpoint byte, and waits for one byte of hl_answer bits. */
#ifndef HOOKLINE_CHECKPOINT_PROTOCOL_H
#define HOOKLINE_CHECKPOINT_PROTOCOL_H

#define HL_SOCKETS_VARIABLE "HOOKLINE_RUN_SOCKETS"

enum hl_checkpoint {
  HL_FRESH_START = 1, /* after an exec or a fork, before any of the program's code */
  HL_LOADED = 2       /* after a dlopen, before the library's constructors */
};

enum hl_answer {
  HL_TRACED = 1,   /* so a forked child should wait too */
  HL_ASK_AGAIN = 2 /* a library could not be attached before its relocation */
};

enum { HL_PATIENCE_SECONDS = 5 };

#endif
