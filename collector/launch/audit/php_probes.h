/* How the audit library starts the library of runtimes/php/php_probes.c. */
#pragma once

#include <stdbool.h>

#define HL_WATCH_PHP "hookline_watch_php"

/* To be called while PHP starts. `find` gives the address of one of PHP's symbols, or null.
 * Returns false if this PHP cannot be watched so. */
typedef bool hl_php_watcher(void* (*find)(const char* name), bool with_calls);
