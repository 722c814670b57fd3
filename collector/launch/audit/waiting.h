/* Makes the process wait for its collectors. */
#pragma once

#include <stdbool.h>

#include "launch/checkpoint_protocol.h"

void find_collectors(char** environment);

/* Only while code is being loaded: it first makes the system calls that the loader has just made.
 */
void wait_for_collectors(enum hl_checkpoint checkpoint);

bool should_ask_again(void);

int fork_and_wait(int (*real_fork)(void));
