#include "launch/audit/root_tools.h"

#include "launch/audit/system.h"

/* Blocks overlap by more than a name, so that each name is whole in one of them. */
enum { BLOCK_BYTES = 512, OVERLAP_BYTES = 16, MAX_SCRIPT_BYTES = 65536 };

static const char* const tools[] = {"chroot",  "switch_root", "pivot_root", "run-init",
                                    "nsenter", "unshare",     NULL};

static bool is_in_name(char letter) {
  const int lower = letter | ' ';
  return (lower >= 'a' && lower <= 'z') || is_digit(letter) || letter == '_' || letter == '-' ||
         letter == '.';
}

bool hl_mentions_root_tool(const char* text) {
  for (const char* at = text; *at != 0; ++at) {
    if (at != text && is_in_name(at[-1])) continue;
    for (const char* const* name = tools; *name != NULL; ++name) {
      const char* rest = after_prefix(at, *name);
      if (rest != NULL && !is_in_name(*rest) && *rest != '/') return true;
    }
  }
  return false;
}

bool hl_script_mentions_root_tool(int folder, const char* path) {
  struct stat status;
  const long file = is_regular_file(folder, path, &status) ? open_at(folder, path) : -1;
  if (file < 0) return false;
  bool found = false;
  long size = BLOCK_BYTES;
  char block[BLOCK_BYTES + 1];
  for (size_t at = 0; at < sizeof block; ++at) block[at] = 0;
  for (long at = 0; !found && size == BLOCK_BYTES && at < MAX_SCRIPT_BYTES;
       at += BLOCK_BYTES - OVERLAP_BYTES) {
    size = system_call(SYS_pread64, file, (long)block, BLOCK_BYTES, at, 0);
    block[size > 0 ? size : 0] = 0;
    found = hl_mentions_root_tool(block);
  }
  close_file(file);
  return found;
}
