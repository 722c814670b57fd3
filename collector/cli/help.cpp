// hookline help and hookline completion: what the command says of itself.
#include "cli/usage/help.h"

#include <unistd.h>

#include <cstdlib>
#include <ctime>

#include "base/error.h"
#include "base/terminal.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/usage/completion.h"
#include "cli/usage/manual.h"

namespace hookline {
namespace {

// A reproducible build names its own date.
std::string date_of_manual() {
  const char* epoch = std::getenv("SOURCE_DATE_EPOCH");
  const std::time_t moment =
      parse_integer<std::time_t>(epoch == nullptr ? "" : epoch).value_or(std::time(nullptr));
  std::tm day{};
  gmtime_r(&moment, &day);
  return fmt::format("{}-{:02}-{:02}", day.tm_year + 1900, day.tm_mon + 1, day.tm_mday);
}

}  // namespace

int help_command(const usage::Grammar& grammar, const HelpOptions& options) {
  const bool colours = wants_colour(STDOUT_FILENO);
  if (options.manual) {
    print(usage::render_manual(grammar, date_of_manual()));
  } else {
    print(options.command ? usage::render_help(grammar.command(*options.command), colours)
                          : usage::render_help(grammar, colours));
  }
  return 0;
}

int completion_command(const usage::Grammar& grammar, const std::string& shell) {
  if (shell.empty()) throw UsageError{"completion needs a shell: bash or zsh"};
  print(shell == "bash" ? usage::render_bash_completion(grammar)
                        : usage::render_zsh_completion(grammar));
  return 0;
}

}  // namespace hookline
