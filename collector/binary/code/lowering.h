// Turns Capstone's account of an instruction into an Instruction, whose address and size are set.
#pragma once

#include <capstone/capstone.h>

#include <span>

#include "binary/code/instruction.h"

namespace hookline {

// `written` are all the registers that it changes.
void lower_x86(const cs_insn& decoded, std::span<const std::uint16_t> written, Instruction& into);

// `decoded` is null for an instruction that is newer than Capstone.
void lower_arm64(const cs_insn* decoded, std::uint32_t encoding, Instruction& into);

}  // namespace hookline
