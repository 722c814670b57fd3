#include "launch/audit/passing.h"

#include <elf.h>
#include <linux/limits.h>
#include <unistd.h>

#include "launch/audit/system.h"

#define AUDITORS "LD_AUDIT="

#ifdef __x86_64__
enum { THIS_MACHINE = EM_X86_64 };
#else
enum { THIS_MACHINE = EM_AARCH64 };
#endif

enum { MAX_NESTED_SCRIPTS = 5, FIRST_LINE_BYTES = 256 }; /* the kernel's limits */

static bool is_ours(const char* item, size_t length) {
  const size_t name_length = sizeof HL_AUDIT_LIBRARY_NAME - 1;
  return length >= name_length &&
         after_prefix(item + length - name_length, HL_AUDIT_LIBRARY_NAME) != NULL;
}

/* Unlike open, it fails on a noexec mount, and ignores the capabilities that an exec takes away. */
static bool may_execute(const char* path) {
#ifdef SYS_access /* the one that the loader calls, and a filter must therefore allow */
  return system_call(SYS_access, (long)path, X_OK, 0, 0, 0) == 0;
#else
  return system_call(SYS_faccessat, AT_FDCWD, (long)path, X_OK, 0, 0) == 0;
#endif
}

static bool can_be_loaded(const char* item, size_t length) {
  if (length >= PATH_MAX) return false;
  char path[length + 1];
  *append_part(path, item, length) = 0;
  return may_execute(path) && can_read(path);
}

/* Reads the start of a program. A FIFO or a terminal of that name must have no effect. */
static bool read_start(int folder, const char* path, char start[FIRST_LINE_BYTES + 1]) {
  const long file = *path == 0 ? folder
                               : system_call(SYS_openat, folder, (long)path,
                                             O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0, 0);
  if (file < 0) return false;
  for (size_t at = 0; at <= FIRST_LINE_BYTES; ++at) start[at] = 0;
  const long size = system_call(SYS_pread64, file, (long)start, FIRST_LINE_BYTES, 0, 0);
  if (*path != 0) close_file(file);
  return size > 0;
}

/* A 32-bit program, another architecture's, or a script whose interpreter is one. */
static bool is_foreign(int folder, const char* path) {
  union {
    Elf64_Ehdr header;
    char text[FIRST_LINE_BYTES + 1];
  } start;
  char interpreter[sizeof start.text];
  for (int depth = 0; depth <= MAX_NESTED_SCRIPTS && read_start(folder, path, start.text);
       ++depth) {
    if (after_prefix(start.text, ELFMAG) !=
        NULL) /* NOLINTNEXTLINE(*UndefinedBinary*): it was read */
      return start.header.e_ident[EI_CLASS] != ELFCLASS64 || start.header.e_machine != THIS_MACHINE;
    const char* name = after_prefix(start.text, "#!");
    if (name == NULL) return false;
    while (*name == ' ' || *name == '\t') ++name;
    size_t length = 0;
    while ((unsigned char)name[length] > ' ') ++length;
    *append_part(interpreter, name, length) = 0;
    folder = AT_FDCWD;
    path = interpreter;
  }
  return false;
}

static bool is_foreign_on_path(const char* name, const char* folders) {
  const size_t name_length = length_of(name);
  for (const char* item = folders; item != NULL; item = next_item(item, ':')) {
    const size_t length = item_length(item, ':');
    if (length + name_length >= PATH_MAX) continue;
    char path[length + name_length + 2];
    *append(append(append_part(path, item, length), length != 0 ? "/" : ""), name) = 0;
    if (may_execute(path)) return is_foreign(AT_FDCWD, path);
  }
  return false;
}

/* Each of these runs a guest's loader in the environment that it was given. Valgrind reports false
 * errors in a loader that has an audit library, and QEMU's guest is of another architecture. */
static bool is_emulator(const char* path, char* const* environment) {
  const char* guest = after_prefix(last_name_in(path), "qemu-");
  return (guest != NULL && after_prefix(guest, "system-") == NULL) ||
         find_variable(environment, "VALGRIND_LAUNCHER=") != NULL;
}

bool hl_can_pass_on(struct hl_program program, char* const* environment) {
  bool is_named = false;
  for (const char* item = value_of(environment, AUDITORS); item != NULL;
       item = next_item(item, ':')) {
    const size_t length = item_length(item, ':');
    if (!is_ours(item, length)) continue;
    if (!can_be_loaded(item, length)) return false;
    is_named = true;
  }
  if (!is_named || program.path == NULL) return true;
  if (is_emulator(program.path, environment)) return false;
  return program.folders != NULL && last_name_in(program.path) == program.path
             ? !is_foreign_on_path(program.path, program.folders)
             : !is_foreign(program.folder, program.path);
}

size_t hl_room_to_withhold(char* const* environment) {
  char* const* entry = find_variable(environment, AUDITORS);
  return entry == NULL ? 0 : count_entries(environment) + 2 + length_of(*entry) / sizeof *entry;
}

char* const* hl_withhold(char* const* environment, char** room) {
  char* const* old_entry = find_variable(environment, AUDITORS);
  if (old_entry == NULL) return environment;
  char* const new_entry = (char*)(room + count_entries(environment) + 1);
  char* const first_item = append(new_entry, AUDITORS);
  char* end = first_item;
  for (const char* item = after_prefix(*old_entry, AUDITORS); item != NULL;
       item = next_item(item, ':')) {
    const size_t length = item_length(item, ':');
    if (!is_ours(item, length))
      end = append_part(append(end, end != first_item ? ":" : ""), item, length);
  }
  *end = 0;
  char** next = room;
  for (char* const* entry = environment; *entry != NULL; ++entry) {
    if (entry != old_entry) {
      *next++ = *entry;
    } else if (end != first_item) {
      *next++ = new_entry;
    }
  }
  *next = NULL;
  return room;
}
