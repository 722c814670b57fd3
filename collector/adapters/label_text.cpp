#include "adapters/label_text.h"

#include <fmt/core.h>

#include <bit>

#include "base/text.h"

namespace hookline {
namespace {

std::string decode(std::string text, Encoding encoding) {
  if (encoding == Encoding::utf8) return text;
  if (encoding == Encoding::modified_utf8) return from_modified_utf8(text);
  const bool is_cut = text.ends_with(cut_text_mark);
  if (is_cut) text.resize(text.size() - cut_text_mark.size());
  return (encoding == Encoding::latin1 ? from_latin1(text) : from_utf16(text))
      .append(is_cut ? cut_text_mark : "");
}

}  // namespace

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
  text = decode(std::move(text), label.encoding);
  for (const auto& [from, to] : label.replace) {
    for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
      text.replace(at, from.size(), to);
  }
  const auto name = label.names.find(text);
  return valid_utf8(name == label.names.end() ? text : name->second);
}

}  // namespace hookline
