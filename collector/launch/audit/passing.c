#include "launch/audit/passing.h"

#include <linux/limits.h>

#include "launch/audit/launchers.h"
#include "launch/audit/programs.h"
#include "launch/audit/static_tools.h"
#include "launch/audit/system.h"

enum { MAX_LAUNCHER_WORDS = 1024 }; /* each costs a search of the PATH */

struct hl_program hl_on_path(const char* name, char* const* environment) {
  const char* folders = value_of(environment, "PATH=");
  return (struct hl_program){name, AT_FDCWD, folders != NULL ? folders : "/bin:/usr/bin"};
}

static bool can_be_loaded(const char* item, size_t length) {
  if (length >= PATH_MAX) return false;
  char path[length + 1];
  *append_part(path, item, length) = 0;
  return may_execute(path) && can_read(path);
}

static bool may_take_value(const char* word) {
  return (*word == '-' && !equals(word, "--")) || equals(last_name_in(word), "gosu") ||
         equals(last_name_in(word), "su-exec");
}

/* A word may be an option's value or a user, and yet be a program's name. So each is taken for the
 * program, up to the first that surely is. */
static bool may_name_unfit_program(char* const* words, char* const* environment) {
  if (words == NULL || *words == NULL) return true;
  for (size_t index = 1; words[index] != NULL; ++index) {
    const char* word = words[index];
    if (index > MAX_LAUNCHER_WORDS) return true;
    if (*word == '-' || (last_name_in(word) != word && !may_execute(word))) continue;
    const enum program_kind kind = hl_kind_of(hl_on_path(word, environment), AS_ANY_USER);
    if (kind == UNFIT_PROGRAM || (kind == UNCHECKING_PROGRAM && !hl_is_plain_launcher(word) &&
                                  !hl_is_named_launcher(word, environment)))
      return true;
    if (kind == CHECKING_PROGRAM && !may_take_value(words[index - 1])) break;
  }
  return false;
}

bool hl_must_withhold_from_launcher(const char* path, char* const* words,
                                    char* const* environment) {
  if (hl_is_named_launcher(path, environment) || hl_starts_only_checking_programs(path, words))
    return false;
  return !hl_is_plain_launcher(path) || may_name_unfit_program(words, environment);
}

bool hl_must_withhold(struct hl_program program, char* const* words, char* const* environment) {
  bool is_named = false;
  for (const char* item = value_of(environment, HL_AUDITORS); item != NULL;
       item = next_item(item, ':')) {
    const size_t length = item_length(item, ':');
    if (!hl_is_audit_library(item, length)) continue;
    if (!can_be_loaded(item, length)) return true;
    is_named = true;
  }
  if (!is_named || program.path == NULL) return false;
  /* Valgrind reports false errors in a loader that has an audit library. */
  if (find_variable(environment, "VALGRIND_LAUNCHER=") != NULL) return true;
  const enum program_kind kind = hl_kind_of(program, AS_THIS_USER);
  if (kind != UNCHECKING_PROGRAM) return kind == UNFIT_PROGRAM;
  return hl_must_withhold_from_launcher(program.path, words, environment);
}
