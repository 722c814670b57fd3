#include "cli/usage/help.h"

#include <fmt/format.h>

#include "base/columns.h"
#include "base/paint.h"

namespace hookline::usage {
namespace {

constexpr size_t page_width = 80;
constexpr size_t option_column = 26;
constexpr size_t command_column = 14;

std::string heading(const std::string& title, bool colours) {
  return '\n' + paint(title + ':', Paint::bold, colours) + '\n';
}

// A name that reaches the column gets a line of its own.
std::string entry(std::string_view name, std::string_view meaning, size_t column) {
  const std::string indent(column, ' ');
  std::string text = fmt::format("  {}  ", name);
  if (text.size() > column) text = fmt::format("  {}\n{}", name, indent);
  text.resize(std::max(text.size(), column), ' ');
  for (const char letter : wrap(meaning, page_width - column, "")) {
    if (text.ends_with('\n')) text += indent;
    text += letter;
  }
  return text;
}

std::string query_entry(const Query& query, size_t column) {
  return entry(fmt::format("{}, {}", query.letter, query.name), query.help, column);
}

std::string example_section(const std::vector<Example>& examples, bool colours) {
  std::string text = heading("Examples", colours);
  for (const Example& example : examples)
    text += fmt::format("  # {}\n  {}\n", example.purpose, example.line);
  return text;
}

std::string command_sections(const Grammar& grammar, bool colours) {
  std::string text = heading("Usage", colours) + "  hookline COMMAND [options]\n";
  text += heading("Commands", colours);
  for (const Command& command : grammar.commands)
    text += entry(command.name, command.summary, command_column);
  return text;
}

constexpr const char* where_to_read_on =
    "\nSee hookline help COMMAND for its options and examples, or man hookline.\n";

}  // namespace

std::string render_command_list(const Grammar& grammar, bool colours) {
  return command_sections(grammar, colours) + where_to_read_on;
}

std::string render_help(const Grammar& grammar, bool colours) {
  return wrap(grammar.description, page_width, "") + command_sections(grammar, colours) +
         heading("Options", colours) + query_entry(help_query, option_column) +
         query_entry(version_query, option_column) + example_section(grammar.examples, colours) +
         where_to_read_on;
}

std::string render_help(const Command& command, bool colours) {
  std::string text = wrap(command.description, page_width, "") + heading("Usage", colours);
  for (const std::string& form : command.forms)
    text += fmt::format("  hookline {} {}\n", command.name, form);
  for (const Group& group : command.groups) {
    text += heading(group.title, colours);
    for (const Option& option : group.options)
      text += entry(option.name + option.value_form(), option.help, option_column);
  }
  return text + example_section(command.examples, colours);
}

}  // namespace hookline::usage
