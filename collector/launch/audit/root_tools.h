/* Finds the names of tools that change what a process sees of the file system, such as chroot. */
#pragma once

#include <stdbool.h>

/* `text` may be one word, or a whole script as after `sh -c`. */
bool hl_mentions_root_tool(const char* text);

/* `folder` is a descriptor, or AT_FDCWD. */
bool hl_script_mentions_root_tool(int folder, const char* path);
