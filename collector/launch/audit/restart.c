#include "launch/audit/restart.h"

#include "launch/audit/system.h"
#include "launch/audit/variable.h"

#define OWN_PROGRAM "/proc/self/exe"

char** start_words;
char** start_environment;

/* The kernel put the auxiliary vector after the environment, which the program may shorten. */
unsigned long auxiliary_value(unsigned long type) {
  static const unsigned long* vector;
  if (vector == NULL)
    vector = (const unsigned long*)(start_environment + count_entries(start_environment) + 1);
  const unsigned long* entry = vector;
  while (entry[0] != AT_NULL && entry[0] != type) entry += 2;
  return entry[0] == type ? entry[1] : 0;
}

static void execute(const char* path, char* const* words, char* const* environment) {
  system_call(SYS_execve, (long)path, (long)words, (long)environment, 0, 0);
}

/* The same exec as before keeps the process's name. The kernel put a script's interpreter, and
 * perhaps one option, in front of its words. */
static void execute_program(char* const* environment) {
  static char first_byte;
  const char* path = (const char*)auxiliary_value(AT_EXECFN);
  const long file = path != NULL ? open_to_read(path) : -1;
  if (file >= 0) {
    const bool is_read = read_at(file, &first_byte, 1, 0);
    close_file(file);
    for (size_t skipped = 0; is_read && skipped <= 2 && start_words[skipped] != NULL; ++skipped) {
      const bool fits = skipped == 0 ? first_byte == '\177'
                                     : first_byte == '#' && equals(start_words[skipped], path);
      if (fits) execute(path, start_words + skipped, environment);
    }
  }
  execute(OWN_PROGRAM, start_words, environment);
}

/* Under `ld.so PROGRAM` the loader has dropped its own words, and only /proc still has them. */
static void execute_loader(char* const* environment) {
  static char path[4096];
  const long file = open_to_read("/proc/self/cmdline");
  if (file < 0) return;
  size_t size = 0;
  for (long part = 0; (part = system_call(SYS_read, file, (long)path, sizeof path, 0, 0)) > 0;)
    size += (size_t)part;
  char text[size + 1];
  const bool is_read = size != 0 && read_at(file, text, size, 0);
  close_file(file);
  const long length =
      system_call(SYS_readlinkat, AT_FDCWD, (long)OWN_PROGRAM, (long)path, sizeof path - 1, 0);
  if (!is_read || length <= 0) return;
  path[length] = 0;
  text[size] = 0;
  size_t count = 0;
  for (char* word = text; word < text + size; word += length_of(word) + 1) ++count;
  char* words[count + 1];
  char** next = words;
  for (char* word = text; word < text + size; word += length_of(word) + 1) *next++ = word;
  *next = NULL;
  execute(path, words, environment);
}

void execute_again(char* const* environment) {
  auxiliary_value(AT_BASE) != 0 ? execute_program(environment) : execute_loader(environment);
}

void execute_without_library(void) {
  const size_t size = hl_room_for_copy(start_environment);
  if (size == 0) return;
  char* room[size];
  execute_again(hl_without_library(start_environment, room));
}
