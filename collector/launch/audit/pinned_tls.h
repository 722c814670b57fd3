/* Makes the loader give static TLS to a library that has not asked for it.
 *
 * The loader does that for any library with a relocation of the initial-exec model. So, between the
 * mapping of the library and its relocation, its table of relocations is exchanged for a copy that
 * has one such entry more. The entry's result goes into a variable of ours. The library gets its
 * own table back before any of its code runs. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* `segments` are the file's program headers. Returns false if it has changed nothing. */
bool pin_tls(const struct link_map* library, const Elf64_Phdr* segments, size_t segment_count);

/* Once the loader has relocated them all. */
void restore_pinned_libraries(void);
