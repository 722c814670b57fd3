// The only file that includes CLI11, which is slow to compile.
#include "cli/parser.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "base/error.h"
#include "base/suggestion.h"

namespace hookline {
namespace {

using usage::Arity;

std::string pointer_to_help(const usage::Command& command) {
  return fmt::format("; see hookline {} --help", command.name);
}

void declare(CLI::App& app, const usage::Option& option) {
  if (option.arity == Arity::flag) {
    app.add_flag(option.name);
  } else if (option.arity == Arity::flag_or_word) {
    app.add_flag(fmt::format("{}{{{}}}", option.name, option.words.at(0)));
  } else {
    app.add_option(option.name)->expected(option.arity == Arity::open_list ? -1 : 1)->take_all();
  }
}

void require_choice(const std::string& value, const std::vector<std::string>& choices) {
  if (std::ranges::count(choices, value) == 0) {
    throw UsageError{"'{}' is not one of {}{}", value, fmt::join(choices, ", "),
                     did_you_mean(word_meant(value, choices))};
  }
}

void store_value(const usage::Option& option, const std::string& value) {
  if (option.arity == Arity::flag) {
    bool is_on = false;
    if (!CLI::detail::lexical_cast(value, is_on))
      throw UsageError{"'{}' is neither true nor false", value};
    if (!is_on) return;
  } else if (option.placeholder.empty()) {
    require_choice(value, option.words);
  }
  option.store(value);
}

// `given` tells `--follow json` from a word that is merely astray.
[[noreturn]] void refuse_word(const usage::Command& command, const std::string& word,
                              const std::set<std::string>& given) {
  const std::string name = word.substr(0, word.find('='));
  const size_t dashes = std::min(name.find_first_not_of('-'), name.size());
  std::vector<std::string> names{std::string{usage::help_query.name.substr(2)}};
  std::optional<std::string> meant;
  for (const usage::Option* option : command.options()) {
    names.push_back(option->name.substr(2));
    if (option->arity == Arity::flag_or_word && given.contains(option->name) &&
        std::ranges::count(option->words, word) != 0)
      meant = option->name + '=' + word;
  }
  if (const auto near = word_meant(name.substr(dashes), names); near && dashes != 0)
    meant = "--" + *near;
  const std::string advice = did_you_mean(meant, pointer_to_help(command));
  if (dashes == 0 && !meant && command.operands.offer != usage::Offer::program)
    throw UsageError{"'{}' is one word too many for {}{}", word, command.name, advice};
  throw UsageError{"'{}' is not an option of {}{}{}", word, command.name,
                   command.operands.offer == usage::Offer::program && !meant
                       ? ", and the command must follow --"
                       : "",
                   advice};
}

// Adds the advice that a message lacks.
template <typename Action>
void with_pointer_to_help(const usage::Command& command, Action action) {
  try {
    action();
  } catch (const UsageError& error) {
    const std::string_view text = error.what();
    throw UsageError{"{}{}", text, text.ends_with('?') ? "" : pointer_to_help(command)};
  }
}

}  // namespace

void assign(const usage::Option& option, const std::vector<std::string>& values) {
  if (values.size() > 1 && option.arity == Arity::one)
    throw UsageError{"{} takes one value, and was given {}", option.name, values.size()};
  try {
    if (!option.needs_value()) return store_value(option, values.back());
    for (const std::string& value : values) store_value(option, value);
  } catch (const UsageError& error) {
    throw UsageError{"{}: {}", option.name, error.what()};
  }
}

std::set<std::string> parse_words(const usage::Command& command, std::vector<std::string> words) {
  const auto mark = std::ranges::find(words, "--");
  const std::vector<std::string> after_mark{mark == words.end() ? mark : mark + 1, words.end()};
  words.erase(mark, words.end());

  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  for (const usage::Option* option : command.options()) declare(app, *option);
  try {
    app.parse(std::vector<std::string>{words.rbegin(), words.rend()});
  } catch (const CLI::ParseError& error) {
    const usage::Option* last = command.find_option(words.back().substr(0, words.back().find('=')));
    if (last == nullptr) throw UsageError{"{}{}", error.what(), pointer_to_help(command)};
    throw UsageError{"{0} needs a value, as in {0}{1}{2}", last->name, last->value_form(),
                     pointer_to_help(command)};
  }

  std::set<std::string> given;
  for (const CLI::Option* option : app.parse_order()) given.insert(option->get_name());
  std::vector<std::string> operands = app.remaining();
  for (const std::string& word : operands) {
    if ((word.starts_with('-') && word != "-") || command.operands.most == 0 ||
        command.operands.offer == usage::Offer::program)
      refuse_word(command, word, given);
  }
  operands.insert(operands.end(), after_mark.begin(), after_mark.end());
  if (operands.size() > command.operands.most)
    refuse_word(command, operands[command.operands.most], given);

  with_pointer_to_help(command, [&] {
    for (const usage::Option* option : command.options()) {
      if (given.contains(option->name)) assign(*option, app.get_option(option->name)->results());
    }
    for (const std::string& operand : operands) {
      if (command.operands.offer == usage::Offer::words)
        require_choice(operand, command.operands.words);
      command.operands.store(operand);
    }
  });
  return given;
}

}  // namespace hookline
