#include "inspect/script/syntax.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <functional>

#include "base/error.h"
#include "base/text.h"

namespace hookline::bpftrace {
namespace {

constexpr size_t line_width = 100;
constexpr size_t max_identifier_bytes = 64;
constexpr size_t numbered_arguments = 6;

bool is_word_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

std::string quote_part(std::string_view part) {
  const bool bare = std::ranges::all_of(part, [](char letter) {
    return is_word_letter(letter) || letter == '/' || letter == '.' || letter == '-';
  });
  return bare ? std::string{part} : fmt::format("\"{}\"", part);
}

bool uses(const std::string& line, const std::string& variable) {
  for (size_t at = line.find(variable); at != std::string::npos; at = line.find(variable, at + 1)) {
    if (!is_word_letter(line[at + variable.size()])) return true;
  }
  return false;
}

// One form that bpftrace cannot parse makes it lose count of all the arguments of that site.
bool is_parsed(const Argument& argument) {
  const size_t at = argument.text.find('@');
  return argument.location && argument.location->high_byte == 0 && at != std::string::npos &&
         argument.text.find('f') > at;
}

}  // namespace

void append(Lines& lines, const Lines& more) {
  lines.insert(lines.end(), more.begin(), more.end());
}

Lines braced(const std::string& head, const Lines& body) {
  Lines lines{head + " {"};
  for (const std::string& line : body) lines.push_back("  " + line);
  lines.emplace_back("}");
  return lines;
}

Lines guarded(const std::string& condition, const Lines& body) {
  return condition.empty() ? body : braced(fmt::format("if ({})", condition), body);
}

bool mentions(const Lines& lines, const std::string& variable) {
  return std::ranges::any_of(lines,
                             [&variable](const std::string& line) { return uses(line, variable); });
}

std::string Names::claim(std::string_view wanted) {
  std::string stem{wanted.substr(0, max_identifier_bytes)};
  std::ranges::replace_if(stem, std::not_fn(is_word_letter), '_');
  if (stem.empty() || std::isdigit(static_cast<unsigned char>(stem[0])) != 0)
    stem = fmt::format("_{}", stem);
  std::string name = stem;
  for (int copy = 2; !taken_.insert(name).second; ++copy) name = fmt::format("{}_{}", stem, copy);
  return name;
}

std::string Names::share(const std::string& purpose, std::string_view wanted) {
  const auto [name, is_new] = shared_.try_emplace(purpose);
  if (is_new) name->second = claim(wanted);
  return name->second;
}

std::string comment(std::string_view text, std::string_view indent) {
  const std::string safe = printable(text);
  const size_t room = line_width - indent.size() - 3;
  std::string lines;
  for (std::string_view rest = safe; !rest.empty();) {
    size_t end = rest.size() <= room ? rest.size() : rest.rfind(' ', room);
    if (end == std::string_view::npos) end = std::min(rest.find(' '), rest.size());
    lines += fmt::format("{}// {}\n", indent, rest.substr(0, end));
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  return lines;
}

std::string string_literal(std::string_view bytes) {
  const bool is_plain_text = printable(bytes) == bytes;
  std::string literal = "\"";
  for (const char letter : bytes) {
    const auto code = static_cast<unsigned char>(letter);
    if (letter == '"' || letter == '\\') literal += '\\';
    if (letter != '$' && (is_plain_text || (code >= 0x20 && code < 0x7f))) {
      literal += letter;
    } else {
      literal += fmt::format("\\x{:02x}", code);
    }
  }
  return literal + '"';
}

std::string number_literal(std::uint64_t number) {
  constexpr std::uint64_t first_in_hexadecimal = 4096;
  if (number < first_in_hexadecimal) return std::to_string(number);
  return fmt::format("{}{:#x}", static_cast<std::int64_t>(number) < 0 ? "(uint64)" : "", number);
}

std::string plus(const std::string& expression, std::uint64_t amount) {
  if (amount == 0) return expression;
  const bool is_negative = static_cast<std::int64_t>(amount) < 0;
  return fmt::format("{} {} {}", expression, is_negative ? '-' : '+',
                     number_literal(is_negative ? 0 - amount : amount));
}

std::vector<std::string> keep_alive(std::vector<std::string> lines, const std::string& variable) {
  const std::string name = '$' + variable;
  const std::string key = fmt::format("[{}]", name);
  for (auto line = lines.begin(); line != lines.end(); ++line) {
    const size_t at = line->find(key);
    if (at == std::string::npos || !mentions({line + 1, lines.end()}, name)) continue;
    line->replace(at, key.size(), fmt::format("[1 ? {0} : {0}]", name));
    *line += "  // a copy: bpftrace frees a lone key";
  }
  return lines;
}

bool can_name(std::string_view part) {
  return !part.empty() && printable(part) == part &&
         part.find_first_of(":\"\\*[") == std::string_view::npos;
}

std::string attach_point(std::string_view path, const ProbeSite& site) {
  return fmt::format("usdt:{}:{}:{}", quote_part(path), quote_part(site.provider),
                     quote_part(site.name));
}

bool can_name_symbol(std::string_view name) {
  return !name.empty() &&
         (std::isalpha(static_cast<unsigned char>(name[0])) != 0 || name[0] == '_') &&
         std::ranges::all_of(name,
                             [](char letter) { return is_word_letter(letter) || letter == '.'; });
}

std::string uprobe_point(std::string_view path, std::string_view target) {
  return fmt::format("uprobe:{}:{}", quote_part(path), target);
}

std::string argument_variable(size_t number) { return fmt::format("$arg{}", number); }

const hl_argument& location_of(const ProbeSite& site, size_t number) {
  if (number >= site.arguments.size())
    throw Error{"{} has no arg{}", is_function_site(site) ? site.place : site.probe(), number};
  const Argument& argument = site.arguments[number];
  if (!argument.location)
    throw Error{"arg{} is at '{}', which BPF cannot read", number, argument.text};
  return *argument.location;
}

std::string read_argument(const std::vector<const ProbeSite*>& sites, size_t number) {
  for (const ProbeSite* site : sites) location_of(*site, number);
  if (std::ranges::any_of(sites, [](const ProbeSite* site) { return is_function_site(*site); }))
    return argument_variable(number);
  bool by_number = number < numbered_arguments;
  std::set<std::string> expressions;
  for (const ProbeSite* site : sites) {
    const Argument& argument = site->arguments[number];
    by_number =
        by_number && argument.symbol.empty() && std::ranges::all_of(site->arguments, is_parsed);
    expressions.insert(read_location(location_of(*site, number)));
  }
  if (by_number) return fmt::format("arg{}", number);
  if (expressions.size() == 1) return *expressions.begin();
  throw Error{"bpftrace cannot read arg{} by its number, and its place differs from site to site",
              number};
}

std::string read_register(size_t word) {
  // In the order of the kernel's pt_regs.
  constexpr std::array<std::string_view, 20> x86_names{
      "r15", "r14", "r13", "r12", "bp", "bx", "r11", "r10", "r9", "r8",
      "ax",  "cx",  "dx",  "si",  "di", "",   "ip",  "",    "",   "sp"};
  constexpr size_t arm64_sp = 31;
  if (this_machine == Machine::x86_64) return fmt::format("reg(\"{}\")", x86_names.at(word));
  return word == arm64_sp ? "reg(\"sp\")" : fmt::format("reg(\"r{}\")", word);
}

std::string read_instruction_pointer() {
  return this_machine == Machine::x86_64 ? "reg(\"ip\")" : "reg(\"pc\")";
}

std::string read_location(const hl_argument& location, const RegisterReader& registers) {
  const std::string type =
      fmt::format("{}int{}", location.is_signed != 0 ? "" : "u", 8 * location.size);
  if (location.place == HL_CONSTANT) return fmt::format("({})({})", type, location.constant);

  std::string place = registers(location.base);
  const auto distance = static_cast<std::uint64_t>(location.constant);
  if (location.place == HL_REGISTER) {
    if (distance != 0) place = fmt::format("({})", plus(place, distance));
    if (location.high_byte != 0) return fmt::format("({})({} >> 8)", type, place);
    return type == "uint64" ? place : fmt::format("({}){}", type, place);
  }
  if (location.scale != 0)
    place += fmt::format(" + {} * {}", registers(location.index), location.scale);
  return fmt::format("*uptr(({} *)({}))", type, plus(place, distance));
}

}  // namespace hookline::bpftrace
