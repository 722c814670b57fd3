// How a label's text is written.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "adapters/adapter.h"

namespace hookline {

// Nothing for a piece that is text.
std::optional<std::string> spell_number(Piece::Kind kind, std::uint64_t value);

// Applies the rule's encoding, replacements and names, and makes the text valid UTF-8.
std::string polish(std::string text, const LabelRule& label);

}  // namespace hookline
