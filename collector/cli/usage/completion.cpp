#include "cli/usage/completion.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/embedded.h"

namespace hookline {
EmbeddedFiles embedded_completion();
}

namespace hookline::usage {
namespace {

std::string script_with(std::string_view name, const std::string& table) {
  constexpr std::string_view mark = "  # @TABLE@\n";
  const auto scripts = embedded_completion();
  std::string script{std::ranges::find(scripts, name, &EmbeddedFile::name)->bytes};
  return script.replace(script.find(mark), mark.size(), table);
}

// Both scripts have a branch for each of these names.
std::string offer_words(Offer offer, const std::vector<std::string>& words) {
  switch (offer) {
    case Offer::words: return fmt::format("words {}", fmt::join(words, " "));
    case Offer::files: return "files";
    case Offer::folders: return "folders";
    case Offer::pids: return "pids";
    case Offer::events: return "events";
    case Offer::users: return "users";
    case Offer::program: return "program";
    case Offer::nothing: break;
  }
  return "nothing";
}

std::string bash_row(std::string_view key, std::string_view value) {
  return fmt::format("  '{}') entry='{}' ;;\n", key, value);
}

std::string bash_rows(const Command& command) {
  std::string rows;
  std::string names{help_query.name};
  for (const Option* option : command.options()) {
    names += ' ' + option->name;
    if (option->arity == Arity::flag) continue;
    const char* form = option->takes_commas() ? "list" : option->needs_value() ? "one" : "joined";
    rows += bash_row(command.name + ' ' + option->name,
                     fmt::format("{} {}", form, offer_words(option->offer, option->words)));
  }
  return bash_row(command.name + " options", names) +
         bash_row(command.name + " operands",
                  "one " + offer_words(command.operands.offer, command.operands.words)) +
         rows;
}

// For a description within single quotes, in a specification of _arguments or _describe.
std::string zsh_text(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '[' || letter == ']' || letter == ':' || letter == '\\') escaped += '\\';
    escaped += letter == '\'' ? std::string_view{"'\\''"} : std::string_view{&letter, 1};
  }
  return escaped;
}

// In braces, so that _arguments calls it with no arguments of its own.
std::string zsh_action(bool takes_commas, Offer offer, const std::vector<std::string>& words) {
  return fmt::format("{{_hookline_offer {} {}}}", takes_commas ? "list" : "one",
                     offer_words(offer, words));
}

std::string zsh_option(const Option& option) {
  const char* joint = option.needs_value() ? "=" : option.arity == Arity::flag ? "" : "=-";
  std::string text = fmt::format("{}{}{}[{}]", option.repeats() ? "*" : "", option.name, joint,
                                 zsh_text(option.help));
  if (option.arity == Arity::flag) return text;
  return fmt::format("{}{}{}:{}", text, option.needs_value() ? ":" : "::",
                     option.placeholder.empty() ? "value" : zsh_text(option.placeholder),
                     zsh_action(option.takes_commas(), option.offer, option.words));
}

std::string zsh_query(const Query& query) {
  return fmt::format("(- *){}[{}]", query.name, query.help);
}

std::string zsh_row(std::string_view key, const std::vector<std::string>& items) {
  return fmt::format("  {}) entry=(\n    '{}'\n  ) ;;\n", key, fmt::join(items, "'\n    '"));
}

std::string zsh_rows(const Command& command) {
  std::vector<std::string> items{zsh_query(help_query)};
  for (const Option* option : command.options()) items.push_back(zsh_option(*option));
  const Operands& operands = command.operands;
  if (operands.offer == Offer::program) {
    items.emplace_back("--[The command follows]");
  } else {
    items.insert(items.end(), operands.most,
                 ":operand:" + zsh_action(false, operands.offer, operands.words));
  }
  return zsh_row(command.name, items);
}

}  // namespace

std::string render_bash_completion(const Grammar& grammar) {
  std::string table =
      bash_row(" options", fmt::format("{} {}", help_query.name, version_query.name)) +
      bash_row(" operands", "one " + offer_words(Offer::words, grammar.command_names()));
  for (const Command& command : grammar.commands) table += bash_rows(command);
  return script_with("hookline.bash", table);
}

std::string render_zsh_completion(const Grammar& grammar) {
  std::vector<std::string> summaries;
  std::string table;
  for (const Command& command : grammar.commands) {
    summaries.push_back(command.name + ':' + zsh_text(command.summary));
    table += zsh_rows(command);
  }
  return script_with("hookline.zsh",
                     zsh_row(":queries", {zsh_query(help_query), zsh_query(version_query)}) +
                         zsh_row(":commands", summaries) + table);
}

}  // namespace hookline::usage
