#include "cli/usage/grammar.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/suggestion.h"

namespace hookline::usage {

std::string Option::value_form() const {
  if (arity == Arity::flag) return "";
  const std::string value =
      placeholder.empty() ? fmt::to_string(fmt::join(words, "|")) : placeholder;
  return needs_value() ? ' ' + value : "[=" + value + ']';
}

std::vector<const Option*> Command::options() const {
  std::vector<const Option*> all;
  for (const Group& group : groups) {
    for (const Option& option : group.options) all.push_back(&option);
  }
  return all;
}

const Option* Command::find_option(std::string_view option_name) const {
  for (const Option* option : options()) {
    if (option->name == option_name) return option;
  }
  return nullptr;
}

std::vector<std::string> Grammar::command_names() const {
  std::vector<std::string> names(commands.size());
  std::ranges::transform(commands, names.begin(), &Command::name);
  return names;
}

const Command& Grammar::command(std::string_view name) const {
  const auto found = std::ranges::find(commands, name, &Command::name);
  if (found != commands.end()) return *found;
  std::vector<std::string> words = command_names();
  words.insert(words.end(), {std::string{help_query.name}, std::string{version_query.name}});
  throw UsageError{"'{}' is not a command{}{}", name,
                   name.starts_with('-') ? ", and options follow the command" : "",
                   did_you_mean(word_meant(name, words), "; see hookline --help")};
}

}  // namespace hookline::usage
