#include "plan/label_text.h"

#include <fmt/core.h>

#include <bit>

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

}  // namespace hookline
