#include "launch/audit/static_tls.h"

#include <elf.h>

#include "launch/audit/objects.h"
#include "launch/audit/pinned_tls.h"
#include "launch/audit/restart.h"
#include "launch/audit/stand_ins.h"
#include "launch/audit/system.h"

#define TUNABLES "GLIBC_TUNABLES="
#define OPTIONAL_TLS "glibc.rtld.optional_static_tls="
/* The loader passes over a tunable that it does not know, so this one marks the next as ours. */
#define OUR_TUNABLES "hookline.tls=1:" OPTIONAL_TLS

/* The least alignment that glibc gives to static TLS. */
#ifdef __x86_64__
enum { STATIC_ALIGNMENT = 64 };
#else
enum { STATIC_ALIGNMENT = 16 };
#endif

enum {
  DEFAULT_OPTIONAL_BYTES = 512,
  BYTES_FOR_AN_AUDITOR = 288, /* what glibc adds for this library, which uses none of it */
  SAFE_TOTAL_BYTES = 1024     /* any library's TLS is static if another one addresses it so */
};

static size_t optional_bytes = DEFAULT_OPTIONAL_BYTES; /* the user's, which ours adds to */
static size_t allowance;
static size_t static_bytes;
static size_t total_bytes;

void take_back_tls_allowance(void) {
  char* const* entry = find_variable(start_environment, TUNABLES);
  for (char* at = entry != NULL ? *entry : ""; *at != 0; ++at) {
    const char* users = after_prefix(at, OPTIONAL_TLS);
    if (users != NULL) optional_bytes = number_at(users);
    const char* number = after_prefix(at, OUR_TUNABLES);
    if (number == NULL) continue;
    allowance = number_at(number) - optional_bytes;
    /* An entry cannot be removed, because programs find the auxiliary vector after the last one. */
    *(at[-1] == ':' ? at - 1 : append(*entry, "HOOKLINE_TLS=")) = 0;
    return;
  }
}

static Elf64_Ehdr header;
static Elf64_Phdr segments[32];

/* Reads the file's headers into those two. Null if it has no TLS. */
static const Elf64_Phdr* tls_segment_of(const char* path) {
  const long file = open_to_read(path);
  if (file < 0) return NULL;
  const Elf64_Phdr* found = NULL;
  if (read_at(file, &header, sizeof header, 0) &&
      header.e_phnum <= sizeof segments / sizeof *segments &&
      read_at(file, segments, header.e_phnum * sizeof *segments, header.e_phoff)) {
    for (const Elf64_Phdr* segment = segments; segment < segments + header.e_phnum; ++segment) {
      if (segment->p_type == PT_TLS) found = segment;
    }
  }
  close_file(file);
  return found;
}

/* libc has such an import too, but always has static TLS. */
static bool has_dynamic_tls(const struct link_map* library) {
  return (dynamic_value(library, DT_FLAGS) & DF_STATIC_TLS) == 0 &&
         !equals(last_name_in(library->l_name), LIBC) && has_import(library, "__tls_get_addr");
}

static bool is_allocator(const struct link_map* library) {
  return find_symbol(library, "malloc") != NULL;
}

static bool uses_tls_where_malloc_cannot_run(const struct link_map* library) {
  return is_allocator(library) || find_symbol(library, "__cxa_get_globals") != NULL ||
         has_import(library, "sigaction") || has_import(library, "signal");
}

enum tls_need add_tls_of(const struct link_map* library, bool may_pin) {
  /* A name without a slash is the program or the vDSO. */
  const Elf64_Phdr* segment =
      last_name_in(library->l_name) != library->l_name ? tls_segment_of(library->l_name) : NULL;
  if (segment == NULL) return NOTHING_MORE;
  if (segment->p_align > STATIC_ALIGNMENT) return NO_AUDIT_LIBRARY;
  bool is_static = (dynamic_value(library, DT_FLAGS) & DF_STATIC_TLS) != 0;
  if (has_dynamic_tls(library) && uses_tls_where_malloc_cannot_run(library)) {
    is_static = may_pin && pin_tls(library, segments, header.e_phnum);
    if (!is_static && is_allocator(library)) return NO_AUDIT_LIBRARY;
  }
  const size_t bytes = segment->p_memsz + segment->p_align;
  total_bytes += bytes;
  if (is_static) static_bytes += bytes;
  return static_bytes > allowance + BYTES_FOR_AN_AUDITOR ||
                 total_bytes > allowance + SAFE_TOTAL_BYTES
             ? MORE_STATIC_TLS
             : NOTHING_MORE;
}

void restart_with_more_static_tls(void) {
  char* const* old_entry = find_variable(start_environment, TUNABLES);
  const char* old_tunables = old_entry != NULL ? *old_entry : TUNABLES;
  char tunables[length_of(old_tunables) + sizeof ":" OUR_TUNABLES + 20];
  char* const ours = append(append(tunables, old_tunables), old_entry != NULL ? ":" : "");
  *append_number(append(ours, OUR_TUNABLES), total_bytes + optional_bytes) = 0;

  char* environment[count_entries(start_environment) + 2];
  char** next = environment;
  for (char** entry = start_environment; *entry != NULL; ++entry) {
    if (after_prefix(*entry, TUNABLES) == NULL) *next++ = *entry;
    if (entry == old_entry) *next++ = tunables;
  }
  if (old_entry == NULL) *next++ = tunables;
  *next = NULL;
  execute_again(environment);
}
