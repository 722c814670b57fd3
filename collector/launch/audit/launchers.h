/* The static and Go programs that get LD_AUDIT although they pass it on unchecked.
 *
 * The variable harms a child that cannot load the library, and no value of it avoids that. So such
 * a program as a rule does not get it, and nothing behind it is held. These are the exceptions. */
#pragma once

#include <stdbool.h>

/* It stays in its root, and starts only a program that its arguments name, or else Python. */
bool hl_is_plain_launcher(const char* path);

/* The user has named it with --launcher. */
bool hl_is_named_launcher(const char* path, char* const* environment);
