#include "launch/audit/restart.h"

#include <elf.h>

#include "launch/audit/system.h"

char** start_words;
char** start_environment;

/* The kernel put the auxiliary vector after the environment, which the program may shorten. */
unsigned long auxiliary_value(unsigned long type) {
  static const Elf64_auxv_t* vector;
  if (vector == NULL)
    vector = (const Elf64_auxv_t*)(start_environment + count_entries(start_environment) + 1);
  const Elf64_auxv_t* entry = vector;
  while (entry->a_type != AT_NULL && entry->a_type != type) ++entry;
  return entry->a_type == type ? entry->a_un.a_val : 0;
}

/* The same exec as before keeps the process's name. The kernel put a script's interpreter, and
 * perhaps one option, in front of its words. */
void execute_again(char* const* environment) {
  static char magic[SELFMAG];
  const char* path = (const char*)auxiliary_value(AT_EXECFN);
  const long file = path != NULL ? open_to_read(path) : -1;
  if (file >= 0) {
    const bool is_read = read_at(file, magic, sizeof magic, 0);
    close_file(file);
    for (size_t skipped = 0; is_read && skipped <= 2 && start_words[skipped] != NULL; ++skipped) {
      const bool fits = skipped == 0 ? magic[0] == ELFMAG0
                                     : magic[0] == '#' && equals(start_words[skipped], path);
      if (fits)
        system_call(SYS_execve, (long)path, (long)(start_words + skipped), (long)environment, 0, 0);
    }
  }
  /* Under `ld.so PROGRAM` the base is 0, and this would be the loader without its first word. */
  if (auxiliary_value(AT_BASE) != 0)
    system_call(SYS_execve, (long)"/proc/self/exe", (long)start_words, (long)environment, 0, 0);
}
