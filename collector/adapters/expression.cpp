#include "adapters/expression.h"

#include <hookline/layout.h>

#include <array>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace hookline {
namespace {

Piece parse_placeholder(std::string_view text) {
  using Kind = Piece::Kind;
  const size_t open = text.find('(');
  if (open == std::string_view::npos) return {Kind::signed_number, {}, parse_argument_name(text)};
  if (text.ends_with(')')) {
    const std::string_view function = trim(text.substr(0, open));
    const auto inputs = split(text.substr(open + 1, text.size() - open - 2), ',');
    if (function == "str" && inputs.size() == 2) {
      return {
          Kind::counted_text, {}, parse_argument_name(inputs[0]), parse_argument_name(inputs[1])};
    }
    constexpr std::array<std::pair<std::string_view, Piece::Kind>, 3> functions{
        {{"str", Kind::text}, {"unsigned", Kind::unsigned_number}, {"hex", Kind::hex}}};
    for (const auto& [name, kind] : functions) {
      if (function == name && inputs.size() == 1) return {kind, {}, parse_argument_name(inputs[0])};
    }
  }
  throw Error{
      "'{{{}}}' is not one of {{argN}}, {{unsigned(argN)}}, {{hex(argN)}}, {{str(argN)}} and "
      "{{str(argN, argM)}}",
      text};
}

}  // namespace

size_t parse_argument_name(std::string_view text) {
  std::string_view digits = trim(text);
  const auto number = consume(digits, "arg") ? parse_integer<size_t>(digits) : std::nullopt;
  if (!number || *number >= HOOKLINE_MAX_ARGUMENTS) {
    throw Error{"'{}' is not an argument; write arg0 to arg{}", trim(text),
                HOOKLINE_MAX_ARGUMENTS - 1};
  }
  return *number;
}

std::vector<Piece> parse_label_text(std::string_view text) {
  std::vector<Piece> pieces;
  while (!text.empty()) {
    const char next = text.front();
    if (consume(text, "{{") || consume(text, "}}") ||
        (next != '{' && next != '}' && consume(text, {&next, 1}))) {
      if (pieces.empty() || pieces.back().kind != Piece::Kind::literal) pieces.emplace_back();
      pieces.back().literal += next;
      continue;
    }
    const size_t close = text.find('}');
    if (close == 0 || close == std::string_view::npos) {
      throw Error{"a brace has no partner; write {{{{ or }}}} for a brace itself"};
    }
    pieces.push_back(parse_placeholder(trim(text.substr(1, close - 1))));
    text.remove_prefix(close + 1);
  }
  // Without braces this would quietly give every event the same label.
  if (pieces.size() == 1 && pieces[0].kind == Piece::Kind::literal) {
    std::string_view literal = pieces[0].literal;
    if (literal.starts_with("str(arg") ||
        (consume(literal, "arg") && parse_integer<int>(literal))) {
      throw Error{"'{0}' is plain text; write \"{{{0}}}\" for the argument's value",
                  pieces[0].literal};
    }
  }
  return pieces;
}

Condition parse_condition(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, hl_test>, 4> tests{
      {{"==", HL_EQUAL}, {"!=", HL_NOT_EQUAL}, {"<", HL_LESS}, {">", HL_GREATER}}};
  for (const auto& [symbol, test] : tests) {
    const size_t at = text.find(symbol);
    if (at == std::string_view::npos) continue;
    if (const auto value = parse_literal(trim(text.substr(at + symbol.size())))) {
      return {test, parse_argument_name(text.substr(0, at)), *value};
    }
  }
  throw Error{
      "'{}' is not a condition; compare an argument with a number by ==, !=, < or >, as in \"arg1 "
      "!= 0\"",
      text};
}

}  // namespace hookline
