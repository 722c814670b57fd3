#include "launch/audit/static_tls.h"

#include <elf.h>

#include "launch/audit/restart.h"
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

static size_t optional_bytes = DEFAULT_OPTIONAL_BYTES; /* the user's, which ours adds to */
static size_t allowance;
static size_t flagged_bytes;
static size_t total_bytes;

void take_back_tls_allowance(void) {
  char* const* entry = find_variable(start_environment, TUNABLES);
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
  if (*slash == 0 || auxiliary_value(AT_BASE) == 0) return false;

  const size_t bytes = tls_bytes_of(library->l_name);
  total_bytes += bytes;
  for (const Elf64_Dyn* entry = library->l_ld; entry != NULL && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_FLAGS && (entry->d_un.d_val & DF_STATIC_TLS) != 0)
      flagged_bytes += bytes;
  }
  return bytes != 0 && (flagged_bytes > allowance + BYTES_FOR_AN_AUDITOR ||
                        total_bytes > allowance + SAFE_TOTAL_BYTES);
}

void restart_with_more_static_tls(void) {
  char* const* old_entry = find_variable(start_environment, TUNABLES);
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
