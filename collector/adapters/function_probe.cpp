#include "adapters/function_probe.h"

#include <hookline/layout.h>

#include "base/error.h"
#include "base/text.h"

namespace hookline {
namespace {

IntegerType parse_type(std::string_view text) {
  if (text == "ptr") return {};
  std::string_view digits = text;
  const bool is_signed = consume(digits, "i");
  const unsigned bits =
      is_signed || consume(digits, "u") ? parse_integer<unsigned>(digits).value_or(0) : 0;
  if (bits != 8 && bits != 16 && bits != 32 && bits != 64)
    throw Error{"'{}' is not a type; write ptr, or one of i8 to i64 and u8 to u64", text};
  return {static_cast<std::uint8_t>(bits / 8), is_signed};
}

}  // namespace

std::optional<FunctionProbe> parse_function_probe(std::string_view text) {
  const size_t open = text.find('(');
  if (open == std::string_view::npos) return std::nullopt;
  const size_t close = text.find(')', open);
  FunctionProbe probe{std::string{trim(text.substr(0, open))}};
  std::string_view rest = close == std::string_view::npos ? "" : trim(text.substr(close + 1));
  probe.is_return = consume(rest, "returns");
  if (close == std::string_view::npos || probe.symbol.empty() ||
      (!probe.is_return && !rest.empty()))
    throw Error{"'{}' is not a function; write \"NAME()\" for its start, or \"NAME() returns\"",
                text};
  if (probe.symbol.find_first_of(": \t") != std::string::npos)
    throw Error{"'{}' is not a symbol; write it as nm prints it, and a C++ name mangled",
                probe.symbol};

  const std::string_view parameters = trim(text.substr(open + 1, close - open - 1));
  if (!parameters.empty()) {
    for (const std::string_view type : split(parameters, ','))
      probe.types.push_back(parse_type(trim(type)));
  }
  if (probe.types.size() > HOOKLINE_MAX_ARGUMENTS)
    throw Error{"'{}' has more than {} parameters, the limit", text, HOOKLINE_MAX_ARGUMENTS};
  if (probe.is_return) probe.types = {trim(rest).empty() ? IntegerType{} : parse_type(trim(rest))};
  return probe;
}

}  // namespace hookline
