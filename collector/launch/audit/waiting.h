/* Makes the process wait for its collectors. */
#pragma once

#include <stdbool.h>

#include "launch/audit/checkpoint_protocol.h"

/* The process has a seccomp filter that its collectors lack, which may kill it for a system call of
 * ours. It has installed the filter, or was found to have inherited it. */
extern bool is_confined;

void find_collectors(char** environment);

/* Only while code is being loaded: it first makes the system calls that the loader has just made.
 */
void wait_for_collectors(enum hl_checkpoint checkpoint);

bool should_ask_again(void);

int fork_and_wait(int (*real_fork)(void));
