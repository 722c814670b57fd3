// Decodes instructions with Capstone, which is loaded when the first file needs it.
#pragma once

#include <optional>
#include <string_view>

#include "binary/code/instruction.h"

namespace hookline {

// The first instruction of `code`, or nothing if it is none. Throws Error without Capstone.
std::optional<Instruction> decode(Machine machine, std::string_view code, Address address);

}  // namespace hookline
