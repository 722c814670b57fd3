// Finds the command, and gives each kind of failure its exit status.
#include <fcntl.h>

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/terminal.h"
#include "base/version.h"
#include "cli/command_line.h"
#include "cli/parser.h"
#include "cli/setting_layers.h"
#include "cli/usage/completion.h"
#include "cli/usage/help.h"
#include "launch/child.h"

namespace hookline {
namespace {

constexpr int failure_status = 1;
constexpr int usage_status = 2;
constexpr int run_failure_status = 125;  // any lower number could be the command's own

void apply_setting_layers(const usage::Command& command, const std::set<std::string>& given,
                          ServeOptions& options) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const size_t equals = text.find('='); equals != std::string_view::npos)
      options.environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  std::vector<KnownSetting> known;
  for (const usage::Option* option : command.options())
    known.push_back({option->name.substr(2), option->repeats(), given.contains(option->name)});
  for (const Setting& setting : read_setting_layers(known, options.environment, options.config)) {
    try {
      assign(*command.find_option("--" + setting.name), setting.values);
    } catch (const UsageError& error) {
      throw UsageError{"{}: {}", setting.origin, error.what()};
    }
  }
}

// A descriptor of the collector must never take the place of a standard stream that is closed.
void reserve_standard_streams() {
  while (true) {
    const int descriptor = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (descriptor > STDERR_FILENO) close(descriptor);
    if (descriptor < 0 || descriptor > STDERR_FILENO) return;
  }
}

// The words after `--` are another program's.
bool asks(const std::vector<std::string>& words, const usage::Query& query) {
  return std::any_of(words.begin(), std::ranges::find(words, "--"),
                     [&query](const std::string& word) { return query.matches(word); });
}

int parse_and_run(const std::vector<std::string>& words) {
  CommandLine line;
  if (words.empty()) {
    complain("name a command");
    write_all(STDERR_FILENO, usage::render_command_list(line.grammar, wants_colour(STDERR_FILENO)));
    return usage_status;
  }
  const std::vector<std::string> rest{words.begin() + 1, words.end()};
  if (words[0] == usage::events_query) return event_names_command(rest);
  if (usage::help_query.matches(words[0])) return help_command(line.grammar, {});
  if (usage::version_query.matches(words[0])) {
    print(fmt::format("hookline {}\n", version));
    return 0;
  }
  const usage::Command& command = line.grammar.command(words[0]);
  if (asks(rest, usage::help_query)) return help_command(line.grammar, {command.name});
  const std::set<std::string> given = parse_words(command, rest);
  if (command.name == "serve") apply_setting_layers(command, given, line.serve);
  return command.run();
}

}  // namespace
}  // namespace hookline

int main(int count, char** words) {
  using namespace hookline;
  reserve_standard_streams();
  const bool is_run = count > 1 && std::string_view{words[1]} == "run";
  try {
    return parse_and_run({words + std::min(count, 1), words + count});
  } catch (const CannotRun& error) {
    complain(error.what());
    return error.exit_status();
  } catch (const UsageError& error) {
    complain(error.what());
    return is_run ? run_failure_status : usage_status;
  } catch (const std::exception& error) {
    complain(error.what());
    return is_run ? run_failure_status : failure_status;
  }
}
