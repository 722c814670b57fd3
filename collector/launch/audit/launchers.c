#include "launch/audit/launchers.h"

#include "launch/audit/programs.h"
#include "launch/audit/root_tools.h"
#include "launch/audit/system.h"

#ifdef __x86_64__
#define LOADER "/lib64/ld-linux-x86-64.so.2"
#else
#define LOADER "/lib/ld-linux-aarch64.so.1"
#endif

/* These bound the system calls and the stack that a long command line costs. */
enum { MAX_WORDS = 32, MAX_ROOT_LENGTH = 512 };

static bool is_shell(const char* path) {
  return equals(last_name_in(path), "sh") || equals(last_name_in(path), "ash");
}

/* A program that has tools such as chroot built in. */
static bool is_toolbox(const char* path) {
  return after_prefix(last_name_in(path), "busybox") != NULL ||
         equals(last_name_in(path), "toybox") || is_shell(path);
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

/* `words` begin with the toolbox. */
static bool runs_root_tool(char* const* words) {
  bool expects_script = false;
  for (char* const* word = words; *word != NULL && word < words + MAX_WORDS; ++word) {
    if (hl_mentions_root_tool(*word)) return true;
    if (**word == '-') continue;
    if (expects_script && hl_script_mentions_root_tool(AT_FDCWD, *word)) return true;
    expects_script = is_shell(*word);
  }
  return false;
}

bool hl_will_lose_library(char* const* words, char* const* environment) {
  if (words == NULL || *words == NULL) return false;
  if (hl_mentions_root_tool(last_name_in(*words))) return true;
  for (char* const* word = words; *word != NULL && word < words + MAX_WORDS; ++word) {
    if (is_toolbox(*word) && runs_root_tool(word))
      return !names_checking_program(words + 1, word + 1, environment);
    const char* value = **word == '-' ? next_item(*word, '=') : *word;
    if (word != words && value != NULL && (hl_is_emulator(value) || is_other_root(value)))
      return !names_checking_program(words + 1, word, environment);
  }
  return false;
}
