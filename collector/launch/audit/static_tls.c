#include "launch/audit/static_tls.h"

#include <elf.h>

#include "launch/audit/system.h"

#define TUNABLES "GLIBC_TUNABLES="
#define OPTIONAL_TLS "glibc.rtld.optional_static_tls="
/* The loader passes over a tunable that it does not know, so this one marks the next as ours. */
#define OUR_TUNABLES ":hookline.tls=1:" OPTIONAL_TLS

enum {
  DEFAULT_OPTIONAL_BYTES = 512,
  BYTES_FOR_AN_AUDITOR = 288, /* what glibc adds for this library, which uses none of it */
  SAFE_TOTAL_BYTES = 1024     /* any library's TLS is static if another one addresses it so */
};

static char** start_words;
static char** start_environment;
static size_t optional_bytes = DEFAULT_OPTIONAL_BYTES; /* the user's, which ours adds to */
static size_t allowance;
static size_t flagged_bytes;
static size_t total_bytes;

static size_t count_entries(char** list) {
  size_t count = 0;
  while (list[count] != NULL) ++count;
  return count;
}

static unsigned long auxiliary_value(unsigned long type) {
  const Elf64_auxv_t* entry =
      (const Elf64_auxv_t*)(start_environment + count_entries(start_environment) + 1);
  while (entry->a_type != AT_NULL && entry->a_type != type) ++entry;
  return entry->a_type == type ? entry->a_un.a_val : 0;
}

void remember_start(char** words, char** environment) {
  start_words = words;
  start_environment = environment;
  char** entry = find_variable(environment, TUNABLES);
  for (char* at = entry != NULL ? *entry : ""; *at != 0; ++at) {
    const char* users = after_prefix(at, OPTIONAL_TLS);
    if (users != NULL) optional_bytes = number_at(users);
    const char* number = after_prefix(at, OUR_TUNABLES);
    if (number == NULL) continue;
    allowance = number_at(number) - optional_bytes;
    *at = 0;
    return;
  }
}

static bool read_at(long file, void* into, size_t size, size_t offset) {
  return system_call(SYS_pread64, file, (long)into, (long)size, (long)offset, 0) == (long)size;
}

static size_t tls_bytes_of(const char* path) {
  static Elf64_Ehdr header;
  static Elf64_Phdr segments[32];
  const long file = open_to_read(path);
  if (file < 0) return 0;
  size_t bytes = 0;
  if (read_at(file, &header, sizeof header, 0) &&
      header.e_phnum <= sizeof segments / sizeof *segments &&
      read_at(file, segments, header.e_phnum * sizeof *segments, header.e_phoff)) {
    for (const Elf64_Phdr* segment = segments; segment < segments + header.e_phnum; ++segment) {
      if (segment->p_type == PT_TLS) bytes = segment->p_memsz + segment->p_align;
    }
  }
  close_file(file);
  return bytes;
}

bool outgrows_static_tls(const struct link_map* library) {
  const char* slash = library->l_name;
  while (*slash != 0 && *slash != '/') ++slash;
  /* A name without a slash is the program or the vDSO. Under `ld.so PROGRAM` the base is 0, and
   * the command line is no longer whole. */
  if (*slash == 0 || start_environment == NULL || auxiliary_value(AT_BASE) == 0) return false;

  const size_t bytes = tls_bytes_of(library->l_name);
  total_bytes += bytes;
  for (const Elf64_Dyn* entry = library->l_ld; entry != NULL && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_FLAGS && (entry->d_un.d_val & DF_STATIC_TLS) != 0)
      flagged_bytes += bytes;
  }
  return bytes != 0 && (flagged_bytes > allowance + BYTES_FOR_AN_AUDITOR ||
                        total_bytes > allowance + SAFE_TOTAL_BYTES);
}

static char* append(char* end, const char* text) {
  while (*text != 0) *end++ = *text++;
  return end;
}

static char* append_number(char* end, size_t number) {
  if (number >= 10) end = append_number(end, number / 10);
  *end = (char)('0' + number % 10);
  return end + 1;
}

/* The same exec as before keeps the process's name. The kernel put a script's interpreter, and
 * perhaps one option, in front of its words. */
static void execute_again(char** environment) {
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
  system_call(SYS_execve, (long)"/proc/self/exe", (long)start_words, (long)environment, 0, 0);
}

void restart_with_more_static_tls(void) {
  char** old_entry = find_variable(start_environment, TUNABLES);
  const char* old_tunables = old_entry != NULL ? *old_entry : TUNABLES;
  char tunables[length_of(old_tunables) + sizeof OUR_TUNABLES + 20];
  *append_number(append(append(tunables, old_tunables), OUR_TUNABLES),
                 total_bytes + optional_bytes) = 0;

  char* environment[count_entries(start_environment) + 2];
  char** next = environment;
  *next++ = tunables;
  for (char** entry = start_environment; *entry != NULL; ++entry) {
    if (after_prefix(*entry, TUNABLES) == NULL) *next++ = *entry;
  }
  *next = NULL;
  execute_again(environment);
}
