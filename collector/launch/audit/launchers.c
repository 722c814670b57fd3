#include "launch/audit/launchers.h"

#include <sys/stat.h>

#include "launch/audit/programs.h"
#include "launch/audit/system.h"

#ifdef __x86_64__
#define LOADER "/lib64/ld-linux-x86-64.so.2"
#else
#define LOADER "/lib/ld-linux-aarch64.so.1"
#endif

/* These bound the system calls and the stack that a long command line costs. */
enum { MAX_WORDS = 32, MAX_ROOT_LENGTH = 512 };

static const char* const toolboxes[] = {"busybox", "toybox", "sh", "ash", NULL};
static const char* const tools[] = {"chroot",  "switch_root", "pivot_root", "run-init",
                                    "nsenter", "unshare",     NULL};

static bool is_in_name(char letter) {
  const int lower = letter | ' ';
  return (lower >= 'a' && lower <= 'z') || is_digit(letter) || letter == '_' || letter == '-' ||
         letter == '.';
}

/* `text` may be a whole script, as after `sh -c`. */
static bool mentions(const char* text, const char* const* names) {
  for (const char* at = text; *at != 0; ++at) {
    if (at != text && is_in_name(at[-1])) continue;
    for (const char* const* name = names; *name != NULL; ++name) {
      const char* rest = after_prefix(at, *name);
      if (rest != NULL && !is_in_name(*rest) && *rest != '/') return true;
    }
  }
  return false;
}

/* The loader is often an absolute link, which means something else from out here. */
static bool is_other_root(const char* path) {
  const size_t length = length_of(path);
  if (length == 0 || length > MAX_ROOT_LENGTH || equals(path, "/") || equals(path, "/usr"))
    return false;
  char loader[length + sizeof LOADER];
  *append(append(loader, path), LOADER) = 0;
  struct stat status;
  return system_call(SYS_newfstatat, AT_FDCWD, (long)loader, (long)&status, AT_SYMLINK_NOFOLLOW,
                     0) == 0;
}

bool hl_is_emulator(const char* path) {
  const char* guest = after_prefix(last_name_in(path), "qemu-");
  return guest != NULL && after_prefix(guest, "system-") == NULL;
}

static bool names_checking_program(char* const* first, char* const* end, char* const* environment) {
  for (char* const* word = first; word < end; ++word) {
    if (hl_kind_of(hl_on_path(*word, environment)) == CHECKING_PROGRAM) return true;
  }
  return false;
}

bool hl_will_lose_library(char* const* words, char* const* environment) {
  if (words == NULL || *words == NULL) return false;
  if (mentions(last_name_in(*words), tools)) return true;
  char* const* toolbox = NULL;
  for (char* const* word = words; *word != NULL && word < words + MAX_WORDS; ++word) {
    if (toolbox != NULL && mentions(*word, tools) &&
        !names_checking_program(words + 1, toolbox, environment))
      return true;
    if (toolbox == NULL && mentions(last_name_in(*word), toolboxes)) toolbox = word;
    const char* value = **word == '-' ? next_item(*word, '=') : *word;
    if (word != words && value != NULL && (hl_is_emulator(value) || is_other_root(value)) &&
        !names_checking_program(words + 1, word, environment))
      return true;
  }
  return false;
}
