#include "adapters/label_text.h"

#include <fmt/core.h>

#include <bit>

#include "base/text.h"

namespace hookline {

std::optional<std::string> spell_number(Piece::Kind kind, std::uint64_t value) {
  using enum Piece::Kind;
  switch (kind) {
    case signed_number: return std::to_string(static_cast<std::int64_t>(value));
    case unsigned_number: return std::to_string(value);
    case hex: return fmt::format("{:#x}", value);
    case boolean: return value != 0 ? "true" : "false";
    case float32: return fmt::format("{}", std::bit_cast<float>(static_cast<std::uint32_t>(value)));
    case float64: return fmt::format("{}", std::bit_cast<double>(value));
    default: return std::nullopt;
  }
}

std::string polish(std::string text, const LabelRule& label) {
  if (label.encoding == Encoding::modified_utf8) text = from_modified_utf8(text);
  for (const auto& [from, to] : label.replace) {
    for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
      text.replace(at, from.size(), to);
  }
  const auto name = label.names.find(text);
  return valid_utf8(name == label.names.end() ? text : name->second);
}

}  // namespace hookline
