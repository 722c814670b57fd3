// How a number is written in a label.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "plan/adapter.h"

namespace hookline {

// Nothing for a piece that is text.
std::optional<std::string> spell_number(Piece::Kind kind, std::uint64_t value);

}  // namespace hookline
