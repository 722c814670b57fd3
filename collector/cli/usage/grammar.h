// A command line as data. The parser, the help, the manual and completion are all made from it.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace hookline::usage {

// What a shell offers for a value.
enum class Offer { nothing, words, files, folders, pids, events, users, program };

enum class Arity {
  flag,
  flag_or_word,  // --follow, or --follow=json; the first of its words is the default
  one,
  repeatable,
  list,       // repeatable, with commas
  open_list,  // the same, and it takes the words that follow too: --pid $(pgrep java)
};

struct Option {
  std::string name;  // with its dashes
  Arity arity = Arity::flag;
  std::string placeholder{};  // without one, `words` are the only values, and are shown instead
  Offer offer = Offer::nothing;
  std::vector<std::string> words{};
  std::string help{};
  std::function<void(const std::string&)> store{};  // for each value; throws UsageError

  [[nodiscard]] bool needs_value() const { return arity >= Arity::one; }
  [[nodiscard]] bool repeats() const { return arity >= Arity::repeatable; }
  [[nodiscard]] bool takes_commas() const { return arity >= Arity::list; }

  // What follows the name: " FILE", " auto|on|off", "[=text|json]" or nothing.
  [[nodiscard]] std::string value_form() const;
};

struct Group {
  std::string title;
  std::vector<Option> options;
};

// The words that are not options. Those that offer a program must follow `--`.
struct Operands {
  size_t most = 0;
  Offer offer = Offer::nothing;
  std::vector<std::string> words{};
  std::function<void(const std::string&)> store{};
};

struct Example {
  std::string purpose;
  std::string line;
};

struct Command {
  std::string name;
  std::string summary;
  std::vector<std::string> forms;  // what may follow the name
  std::string description;
  Operands operands{};
  std::vector<Group> groups{};
  std::vector<Example> examples{};
  std::function<int()> run{};

  [[nodiscard]] std::vector<const Option*> options() const;
  [[nodiscard]] const Option* find_option(std::string_view option_name) const;
};

struct Term {
  std::string name;
  std::string meaning;
};

struct Grammar {
  std::string summary;
  std::string description;
  std::vector<Command> commands;
  std::vector<Example> examples;
  std::vector<Term> variables;
  std::vector<Term> statuses;

  [[nodiscard]] std::vector<std::string> command_names() const;

  // Throws UsageError.
  [[nodiscard]] const Command& command(std::string_view name) const;
};

// An option that is answered before any other is read.
struct Query {
  std::string_view letter;
  std::string_view name;
  std::string_view help;

  [[nodiscard]] bool matches(std::string_view word) const { return word == letter || word == name; }
};

inline constexpr Query help_query{"-h", "--help", "Show the help"};
inline constexpr Query version_query{"-V", "--version", "Show the version"};

}  // namespace hookline::usage
