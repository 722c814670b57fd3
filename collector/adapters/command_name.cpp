#include "adapters/command_name.h"

#include <algorithm>

#include "base/text.h"

namespace hookline {
namespace {

enum class Meaning { plain, value, program, code };

struct Option {
  Meaning meaning = Meaning::plain;
  std::string name{};
  std::string attached_value{};
};

Meaning meaning_of(const std::string& option, const CommandSyntax& syntax) {
  if (std::ranges::count(syntax.code_options, option) != 0) return Meaning::code;
  if (std::ranges::count(syntax.program_options, option) != 0) return Meaning::program;
  return std::ranges::count(syntax.value_options, option) != 0 ? Meaning::value : Meaning::plain;
}

Option read_option(const std::string& word, const CommandSyntax& syntax) {
  if (word.starts_with("--") || !syntax.clusters) {
    const size_t equals = std::min(word.find('='), word.size());
    const std::string name = word.substr(0, equals);
    return {meaning_of(name, syntax), name, word.substr(std::min(equals + 1, word.size()))};
  }
  for (size_t at = 1; at < word.size() && word[at] != ':'; ++at) {
    const std::string name{'-', word[at]};
    if (const Meaning meaning = meaning_of(name, syntax); meaning != Meaning::plain)
      return {meaning, name, word.substr(at + 1)};
  }
  return {};
}

// An option that the syntax does not know may have left its value here.
std::string if_plausible(std::string_view word) {
  if (word == "-" || word.find_first_of("=:;@'\"(){}\n") != std::string_view::npos) return {};
  return std::string{base_name(word)};
}

std::string main_program(std::span<const std::string> words, const CommandSyntax& syntax) {
  for (size_t index = 1; index < words.size() && words[index] != "-"; ++index) {
    const std::string& word = words[index];
    // After this mark Ruby takes a script, but PHP the arguments, which may be secret.
    if (word == "--" && meaning_of(word, syntax) != Meaning::program) return {};
    if (word.starts_with('@')) return {};  // a file of options, which may name the program
    if (index == 1 && std::ranges::count(syntax.subcommands, word) != 0) continue;
    if (!word.starts_with('-')) return if_plausible(word);
    Option option = read_option(word, syntax);
    if (option.meaning == Meaning::code) return option.name;
    if (option.meaning != Meaning::plain && option.attached_value.empty() &&
        ++index < words.size()) {
      option.attached_value = words[index];
    }
    if (option.meaning == Meaning::program) return if_plausible(option.attached_value);
  }
  return {};
}

}  // namespace

std::string command_name(std::string_view executable, std::span<const std::string> words,
                         const std::vector<Adapter>& adapters) {
  std::string name{base_name(executable)};
  std::vector<const CommandSyntax*> syntaxes;
  syntaxes.reserve(adapters.size() + 1);
  for (const Adapter& adapter : adapters) syntaxes.push_back(&adapter.command);
  // It has hooks of its own, and so no adapter.
  const CommandSyntax lua_host{{"hookline-lua"}, {"-l"}, {"--"}, {"-e"}, true};
  syntaxes.push_back(&lua_host);
  for (const CommandSyntax* syntax : syntaxes) {
    if (!any_glob_matches(syntax->launchers, name)) continue;
    const std::string program = main_program(words, *syntax);
    return program.empty() ? name : name.append(" ").append(program);
  }
  return name;
}

}  // namespace hookline
