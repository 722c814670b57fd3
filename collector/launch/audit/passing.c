#include "launch/audit/passing.h"

#include <linux/limits.h>

#include "launch/audit/launchers.h"
#include "launch/audit/programs.h"
#include "launch/audit/system.h"

struct hl_program hl_on_path(const char* name, char* const* environment) {
  const char* folders = value_of(environment, "PATH=");
  return (struct hl_program){name, AT_FDCWD, folders != NULL ? folders : "/bin:/usr/bin"};
}

static bool can_be_loaded(const char* item, size_t length) {
  if (length >= PATH_MAX) return false;
  char path[length + 1];
  *append_part(path, item, length) = 0;
  hl_rewrite_list(path, HL_PLAIN);
  return may_execute(path) && can_read(path);
}

enum hl_form hl_form_for_launcher(char* const* words, char* const* environment) {
  return hl_will_lose_library(words, environment) ? HL_WITHHELD : HL_BY_PLATFORM;
}

enum hl_form hl_form_for(struct hl_program program, char* const* words, char* const* environment) {
  bool is_named = false;
  for (const char* item = value_of(environment, HL_AUDITORS); item != NULL;
       item = next_item(item, ':')) {
    const size_t length = item_length(item, ':');
    if (!hl_is_audit_library(item, length)) continue;
    if (!can_be_loaded(item, length)) return HL_WITHHELD;
    is_named = true;
  }
  if (!is_named || program.path == NULL) return HL_PLAIN;
  /* Valgrind reports false errors in a loader that has an audit library. */
  if (hl_is_emulator(program.path) || find_variable(environment, "VALGRIND_LAUNCHER=") != NULL)
    return HL_WITHHELD;
  const enum program_kind kind = hl_kind_of(program);
  if (kind == UNCHECKING_PROGRAM) return hl_form_for_launcher(words, environment);
  return kind == UNFIT_PROGRAM ? HL_WITHHELD : HL_PLAIN;
}
