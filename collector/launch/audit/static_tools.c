#include "launch/audit/static_tools.h"

#include "launch/audit/programs.h"
#include "launch/audit/system.h"

#define SEPARATORS ";|&()\n"
#define HARMLESS_BUILT_INS "echo,exit,false,printf,sleep,true,wait"

enum { MAX_LINE_BYTES = 4096 };

static bool is_among(char letter, const char* letters) {
  while (*letters != 0 && *letters != letter) ++letters;
  return *letters != 0;
}

static const char* after_blanks(const char* text) {
  while (is_among(*text, " \t")) ++text;
  return text;
}

static bool is_path_of_checking_program(const char* word) {
  return last_name_in(word) != word &&
         hl_kind_of((struct hl_program){word, AT_FDCWD, NULL}, AS_THIS_USER) == CHECKING_PROGRAM;
}

static bool is_harmless(const char* command) {
  const char* start = after_blanks(command);
  if (after_prefix(start, "exec ") != NULL) start = after_blanks(after_prefix(start, "exec "));
  size_t length = 0;
  while (start[length] != 0 && !is_among(start[length], " \t" SEPARATORS)) ++length;
  char word[length + 1];
  *append_part(word, start, length) = 0;
  return length == 0 || has_item(HARMLESS_BUILT_INS, word) || is_path_of_checking_program(word);
}

/* A separator between quotes is taken for a real one, which errs on the safe side. */
static bool is_harmless_line(const char* line) {
  if (length_of(line) > MAX_LINE_BYTES || !is_harmless(line)) return false;
  for (const char* at = line; *at != 0; ++at) {
    const bool joins_streams = at != line && at[-1] == '>' && *at == '&' && is_digit(at[1]);
    if (*at == '`' || (is_among(*at, SEPARATORS) && !joins_streams && !is_harmless(at + 1)))
      return false;
  }
  return true;
}

bool hl_starts_only_checking_programs(const char* path, char* const* words) {
  if (words == NULL || *words == NULL) return false;
  const char* tool = last_name_in(path);
  if (equals(tool, "env")) {
    ++words;
    while (*words != NULL && **words != '-' && next_item(*words, '=') != NULL) ++words;
    if (*words == NULL) return false;
    if (is_path_of_checking_program(*words)) return true;
    tool = last_name_in(*words);
  }
  return equals(tool, "sh") && count_entries(words) >= 3 && equals(words[1], "-c") &&
         is_harmless_line(words[2]);
}
