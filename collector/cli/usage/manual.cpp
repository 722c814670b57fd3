#include "cli/usage/manual.h"

#include <fmt/format.h>

#include <cctype>
#include <map>

#include "base/columns.h"
#include "base/text.h"
#include "base/version.h"

namespace hookline::usage {
namespace {

// Roff would set these as typographers' marks, which a shell does not take.
std::string roff_text(std::string_view text) {
  static const std::map<char, std::string_view> escapes{
      {'\\', "\\e"},  {'-', "\\-"},   {'\'', "\\(aq"}, {'"', "\\(dq"},
      {'`', "\\(ga"}, {'~', "\\(ti"}, {'^', "\\(ha"}};
  std::string escaped = text.starts_with('.') ? "\\&" : "";
  for (const char letter : text) {
    const auto escape = escapes.find(letter);
    escaped += escape == escapes.end() ? std::string_view{&letter, 1} : escape->second;
  }
  return escaped;
}

std::string roff_prose(std::string_view text) {
  constexpr size_t source_width = 60;
  const std::string wrapped = wrap(text, source_width, "");
  std::string lines;
  for (const std::string_view line : split(wrapped, '\n')) lines += roff_text(line) + '\n';
  return lines;
}

std::string roff_term(std::string_view name, std::string_view value, std::string_view meaning) {
  return fmt::format(".TP\n\\fB{}\\fI{}\\fR\n{}", roff_text(name), roff_text(value),
                     roff_prose(meaning));
}

std::string roff_terms(const std::vector<Term>& terms) {
  std::string text;
  for (const Term& term : terms) text += roff_term(term.name, "", term.meaning);
  return text;
}

std::string roff_forms(const Command& command) {
  std::string text;
  for (const std::string& form : command.forms)
    text += fmt::format("\\fBhookline {}\\fR {}\n", command.name, roff_text(form));
  return text;
}

std::string roff_examples(const std::vector<Example>& examples) {
  std::string text;
  for (const Example& example : examples) {
    if (!text.empty()) text += ".PP\n";
    text += fmt::format("{}.nf\n\\fB{}\\fR\n.fi\n", roff_prose(example.purpose + ':'),
                        roff_text(example.line));
  }
  return text;
}

// `owners` has the first command that showed each group of options.
std::string roff_command(const Command& command, std::map<std::string, std::string>& owners) {
  std::string title = command.name;
  for (char& letter : title) letter = static_cast<char>(std::toupper(letter));
  std::string text = fmt::format(".SH \"HOOKLINE {}\"\n.nf\n{}.fi\n.PP\n{}", title,
                                 roff_forms(command), roff_prose(command.description));
  for (const Group& group : command.groups) {
    std::string options;
    std::vector<std::string> names;
    for (const Option& option : group.options) {
      options += roff_term(option.name, option.value_form(), option.help);
      names.push_back(option.name);
    }
    const auto [owner, is_new] = owners.try_emplace(options, command.name);
    text += fmt::format(".SS \"{}\"\n", roff_text(group.title));
    text += is_new || names.size() == 1
                ? options
                : roff_prose(fmt::format("As for {}: {}.", owner->second, fmt::join(names, ", ")));
  }
  return text + ".SS Examples\n" + roff_examples(command.examples);
}

}  // namespace

std::string render_manual(const Grammar& grammar, std::string_view date) {
  std::string page = fmt::format(
      ".TH HOOKLINE 1 {} \"hookline {}\" \"User Commands\"\n.nh\n.ad l\n"
      ".SH NAME\nhookline \\- {}\n.SH SYNOPSIS\n.nf\n",
      date, version, roff_text(grammar.summary));
  for (const Command& command : grammar.commands) page += roff_forms(command);
  page += ".fi\n.SH DESCRIPTION\n" + roff_prose(grammar.description);
  for (const Command& command : grammar.commands)
    page += roff_term(command.name, "", command.summary);
  page += ".SH OPTIONS\n";
  for (const Query& query : {help_query, version_query})
    page += roff_term(fmt::format("{}, {}", query.letter, query.name), "", query.help);
  std::map<std::string, std::string> owners;
  for (const Command& command : grammar.commands) page += roff_command(command, owners);
  return page + ".SH ENVIRONMENT\n" + roff_terms(grammar.variables) + ".SH \"EXIT STATUS\"\n" +
         roff_terms(grammar.statuses) + ".SH EXAMPLES\n" + roff_examples(grammar.examples) +
         ".SH \"SEE ALSO\"\n.BR bpftrace (8),\n.BR capabilities (7)\n.PP\n" +
         roff_prose("The full documentation is in share/doc/hookline, under the same prefix.");
}

}  // namespace hookline::usage
