/* Tells from their arguments what a static `sh` or `env`, such as busybox's, will start. */
#pragma once

#include <stdbool.h>

/* Whether it is one of those, and starts only programs that check their own children. They must be
 * named by a path, since busybox may take a bare name for a tool of its own. */
bool hl_starts_only_checking_programs(const char* path, char* const* words);
