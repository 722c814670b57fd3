#include "launch/audit/programs.h"

#include <elf.h>
#include <linux/limits.h>

#include "launch/audit/system.h"

#ifdef __x86_64__
enum { THIS_MACHINE = EM_X86_64 };
#else
enum { THIS_MACHINE = EM_AARCH64 };
#endif

enum { MAX_NESTED_SCRIPTS = 5, FIRST_LINE_BYTES = 256 }; /* the kernel's limits */

union file_start {
  Elf64_Ehdr header;
  char text[FIRST_LINE_BYTES + 1];
};

/* A privileged program's loader ignores the library, but it has by then limited static TLS for the
 * library's sake (static_tls.h), and nothing can make up for that. These are the kernel's rules for
 * AT_SECURE. `file` is negative if the program cannot be read. */
static bool gains_privileges(long file, const struct stat* status, enum program_user as) {
  const long user = system_call(SYS_getuid, 0, 0, 0, 0, 0);
  const long new_user =
      (status->st_mode & S_ISUID) != 0 ? status->st_uid : system_call(SYS_geteuid, 0, 0, 0, 0, 0);
  const long new_group =
      (status->st_mode & S_ISGID) != 0 ? status->st_gid : system_call(SYS_getegid, 0, 0, 0, 0, 0);
  return new_user != user || new_group != system_call(SYS_getgid, 0, 0, 0, 0, 0) ||
         (as == AS_ANY_USER && (status->st_mode & (S_ISUID | S_ISGID)) != 0) ||
         ((as == AS_ANY_USER || user != 0) &&
          system_call(SYS_fgetxattr, file, (long)"security.capability", 0, 0, 0) > 0);
}

/* QEMU's user mode, whose guest is of another architecture. */
static bool is_emulator(const char* path) {
  const char* guest = after_prefix(last_name_in(path), "qemu-");
  return guest != NULL && after_prefix(guest, "system-") == NULL;
}

static bool is_glibc_loader(const char* path) {
  return after_prefix(last_name_in(path), "ld-linux") != NULL ||
         equals(last_name_in(path), "ld.so");
}

/* Writes over `start`, to spare the stack. */
static bool has_glibc_loader(long file, union file_start* start) {
  Elf64_Phdr segment = {0};
  for (size_t index = 0; index < start->header.e_phnum && segment.p_type != PT_INTERP; ++index) {
    if (!read_at(file, &segment, sizeof segment, start->header.e_phoff + index * sizeof segment))
      return false;
  }
  if (segment.p_type != PT_INTERP || segment.p_filesz > FIRST_LINE_BYTES ||
      !read_at(file, start->text, segment.p_filesz, segment.p_offset))
    return false;
  return is_glibc_loader(start->text);
}

/* Leaves the file's first line in `start` if it returns NO_PROGRAM. */
static enum program_kind kind_of_file(long file, const struct stat* status, union file_start* start,
                                      enum program_user user) {
  if (system_call(SYS_pread64, file, (long)start->text, FIRST_LINE_BYTES, 0, 0) < 0)
    return gains_privileges(file, status, user) ? UNFIT_PROGRAM : UNCHECKING_PROGRAM;
  if (after_prefix(start->text, ELFMAG) == NULL) return NO_PROGRAM;
  if (start->header.e_ident[EI_CLASS] != ELFCLASS64 || start->header.e_machine != THIS_MACHINE ||
      gains_privileges(file, status, user))
    return UNFIT_PROGRAM;
  return has_glibc_loader(file, start) ? CHECKING_PROGRAM : UNCHECKING_PROGRAM;
}

static enum program_kind kind_at(int folder, const char* path, enum program_user user) {
  union file_start start;
  char interpreter[sizeof start.text];
  for (int depth = 0; depth <= MAX_NESTED_SCRIPTS; ++depth) {
    struct stat status;
    if (!is_regular_file(folder, path, &status)) break;
    for (size_t at = 0; at < sizeof start.text; ++at) start.text[at] = 0;
    const long file = *path == 0 ? folder : open_at(folder, path);
    const enum program_kind kind = kind_of_file(file, &status, &start, user);
    if (*path != 0 && file >= 0) close_file(file);
    if (kind == UNCHECKING_PROGRAM && is_glibc_loader(path)) return CHECKING_PROGRAM;
    const char* name = after_prefix(start.text, "#!");
    if (kind != NO_PROGRAM || name == NULL) return kind;
    while (*name == ' ' || *name == '\t') ++name;
    size_t length = 0;
    while ((unsigned char)name[length] > ' ') ++length;
    *append_part(interpreter, name, length) = 0;
    folder = AT_FDCWD;
    path = interpreter;
  }
  return NO_PROGRAM;
}

enum program_kind hl_kind_of(struct hl_program program, enum program_user user) {
  if (is_emulator(program.path)) return UNFIT_PROGRAM;
  if (program.folders == NULL || last_name_in(program.path) != program.path)
    return kind_at(program.folder, program.path, user);
  const size_t name_length = length_of(program.path);
  enum program_kind kind = NO_PROGRAM;
  for (const char* item = program.folders; item != NULL && kind == NO_PROGRAM;
       item = next_item(item, ':')) {
    const size_t length = item_length(item, ':');
    if (length + name_length >= PATH_MAX) continue;
    char path[length + name_length + 2];
    *append(append(append_part(path, item, length), length != 0 ? "/" : ""), program.path) = 0;
    if (may_execute(path)) kind = kind_at(AT_FDCWD, path, user);
  }
  return kind;
}
