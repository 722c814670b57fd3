#include "binary/code/lowering.h"

namespace hookline {
namespace arm64 {
namespace {

constexpr RegisterNumber stack = 31;

Operand register_named(unsigned name) {
  const auto numbered = [name](unsigned first, std::uint8_t size) {
    return Operand::of_register(static_cast<RegisterNumber>(name - first), size);
  };
  if (name >= ARM64_REG_X0 && name <= ARM64_REG_X28) return numbered(ARM64_REG_X0, 8);
  if (name >= ARM64_REG_W0 && name <= ARM64_REG_W30) return numbered(ARM64_REG_W0, 4);
  switch (name) {
    case ARM64_REG_X29: return Operand::of_register(29);
    case ARM64_REG_X30: return Operand::of_register(30);
    case ARM64_REG_SP: return Operand::of_register(stack);
    case ARM64_REG_XZR: return Operand::of_number(0);
    case ARM64_REG_WZR: return {.kind = Operand::Kind::sum, .size = 4};
    default: break;
  }
  const std::uint8_t size = name >= ARM64_REG_Q0 && name <= ARM64_REG_Q31   ? 16
                            : name >= ARM64_REG_S0 && name <= ARM64_REG_S31 ? 4
                                                                            : 8;
  return {.size = size};
}

Operand operand_of(const cs_arm64_op& given) {
  constexpr unsigned longest_scaling = 7;
  const unsigned shift = given.shift.type == ARM64_SFT_INVALID ? 0 : given.shift.value;
  if (shift != 0 && given.shift.type != ARM64_SFT_LSL) return {};
  if (given.type == ARM64_OP_IMM)
    return Operand::of_number(static_cast<std::uint64_t>(given.imm) << (shift % 64));
  if (shift > longest_scaling) return {};
  const auto scale = static_cast<std::uint8_t>(1U << shift);
  if (given.type == ARM64_OP_MEM) {
    return {Operand::Kind::memory,
            register_named(given.mem.base).base,
            register_named(given.mem.index).base,
            scale,
            8,
            false,
            static_cast<std::uint64_t>(std::int64_t{given.mem.disp})};
  }
  if (given.type != ARM64_OP_REG) return {};
  Operand operand = register_named(given.reg);
  // The size applies to the register, and the scale to what that gives.
  if (given.ext >= ARM64_EXT_UXTB) {
    operand.size = static_cast<std::uint8_t>(1U << ((given.ext - ARM64_EXT_UXTB) % 4));
    operand.is_signed = given.ext >= ARM64_EXT_SXTB;
  }
  if (shift != 0) std::swap(operand.base, operand.index);
  operand.scale = scale;
  return operand;
}

struct Transfer {
  bool is_store = false;
  std::uint8_t size = 0;  // 0 for that of the register
  bool is_signed = false;
  size_t registers = 1;
};

std::optional<Transfer> transfer_of(unsigned id) {
  switch (id) {
    case ARM64_INS_LDR:
    case ARM64_INS_LDUR:
    case ARM64_INS_LDAR: return Transfer{};
    case ARM64_INS_LDRB:
    case ARM64_INS_LDURB:
    case ARM64_INS_LDARB: return Transfer{.size = 1};
    case ARM64_INS_LDRH:
    case ARM64_INS_LDURH: return Transfer{.size = 2};
    case ARM64_INS_LDRSB: return Transfer{.size = 1, .is_signed = true};
    case ARM64_INS_LDRSH: return Transfer{.size = 2, .is_signed = true};
    case ARM64_INS_LDRSW:
    case ARM64_INS_LDURSW: return Transfer{.size = 4, .is_signed = true};
    case ARM64_INS_LDP: return Transfer{.registers = 2};
    case ARM64_INS_STR:
    case ARM64_INS_STUR:
    case ARM64_INS_STLR: return Transfer{.is_store = true};
    case ARM64_INS_STRB:
    case ARM64_INS_STURB: return Transfer{.is_store = true, .size = 1};
    case ARM64_INS_STRH:
    case ARM64_INS_STURH: return Transfer{.is_store = true, .size = 2};
    case ARM64_INS_STP: return Transfer{.is_store = true, .registers = 2};
    default: return std::nullopt;
  }
}

bool add_transfer(const cs_arm64& detail, const Transfer& transfer, Instruction& into) {
  if (detail.op_count <= transfer.registers) return false;
  Operand place = operand_of(detail.operands[transfer.registers]);
  if (place.kind == Operand::Kind::unknown) return false;
  const bool moves_afterwards = detail.op_count > transfer.registers + 1;
  const Operand step = moves_afterwards ? operand_of(detail.operands[transfer.registers + 1])
                                        : Operand::of_number(place.number);
  place.kind = Operand::Kind::memory;
  place.is_signed = transfer.is_signed;
  std::array<Effect, 2> effects{};
  for (size_t number = 0; number < transfer.registers; ++number) {
    const Operand value = operand_of(detail.operands[number]);
    place.size = transfer.size != 0 ? transfer.size : value.size;
    effects.at(number) = transfer.is_store ? Effect{Effect::Kind::move, place, value}
                                           : Effect{Effect::Kind::move, value, place};
    place.number += place.size;
  }
  // Effects happen in turn, and a pair may be loaded over its own base.
  if (transfer.registers == 2 && !transfer.is_store && effects[0].into.base == place.base)
    std::swap(effects[0], effects[1]);
  for (size_t number = 0; number < transfer.registers; ++number) into.add(effects.at(number));
  if (detail.writeback && place.base != no_register) {
    const Operand base = Operand::of_register(place.base);
    into.add({Effect::Kind::add, base, base, step});
  }
  return true;
}

// Returns false for an instruction whose effects are not followed.
bool add_effects(const cs_insn& decoded, Instruction& into) {
  using enum Effect::Kind;
  const cs_arm64& detail = decoded.detail->arm64;
  if (const auto transfer = transfer_of(decoded.id)) return add_transfer(detail, *transfer, into);
  const auto operand = [&detail](size_t number) {
    return number < detail.op_count ? operand_of(detail.operands[number]) : Operand{};
  };
  const auto compute = [&](Effect::Kind kind) {
    into.add({kind, operand(0), operand(1), operand(2)});
    return true;
  };
  switch (decoded.id) {
    case ARM64_INS_MOV:
    case ARM64_INS_MOVZ:
    case ARM64_INS_ADR:
    case ARM64_INS_ADRP: return compute(move);
    case ARM64_INS_ADD: return compute(add);
    case ARM64_INS_SUB: return compute(subtract);
    case ARM64_INS_AND: return compute(bit_and);
    case ARM64_INS_ORR: return compute(bit_or);
    case ARM64_INS_CSEL: return compute(either);
    case ARM64_INS_CMP: into.add({compare, {}, operand(0), operand(1)}); return true;
    case ARM64_INS_MOVK: {
      const std::uint64_t kept = ~(std::uint64_t{0xffff} << (detail.operands[1].shift.value % 64));
      into.add({bit_and, operand(0), operand(0), Operand::of_number(kept)});
      into.add({bit_or, operand(0), operand(0), operand(1)});
      return true;
    }
    default: return false;
  }
}

Instruction::Test test_of(arm64_cc condition) {
  using enum Instruction::Test;
  switch (condition) {
    case ARM64_CC_EQ: return equal;
    case ARM64_CC_NE: return not_equal;
    case ARM64_CC_HI: return above;
    case ARM64_CC_LS: return not_above;
    case ARM64_CC_LO: return below;
    case ARM64_CC_HS: return not_below;
    default: return other;
  }
}

Instruction::Flow flow_of(const cs_insn& decoded) {
  using enum Instruction::Flow;
  const arm64_cc condition = decoded.detail->arm64.cc;
  switch (decoded.id) {
    case ARM64_INS_B:
      return condition == ARM64_CC_INVALID || condition == ARM64_CC_AL ? jump : branch;
    case ARM64_INS_BR: return jump;
    case ARM64_INS_CBZ:
    case ARM64_INS_CBNZ:
    case ARM64_INS_TBZ:
    case ARM64_INS_TBNZ: return branch;
    case ARM64_INS_BL:
    case ARM64_INS_BLR: return call;
    case ARM64_INS_RET: return returns;
    case ARM64_INS_BRK:
    case ARM64_INS_HLT: return stops;
    default: return goes_on;
  }
}

bool only_sets_flags(unsigned id) {
  return id == ARM64_INS_CMN || id == ARM64_INS_TST || id == ARM64_INS_CCMP || id == ARM64_INS_CCMN;
}

void spoil(const Operand& operand, Instruction& into) {
  if (operand.base < register_count) into.spoils |= std::uint64_t{1} << operand.base;
}

// Such as the atomic operations, and a return that checks its signature.
void lower_unknown(std::uint32_t encoding, Instruction& into) {
  constexpr std::uint32_t signed_return = 0xd65f0bff;
  constexpr std::uint32_t second_key = 0x400;
  into.can_be_probed = false;
  if ((encoding & ~second_key) == signed_return) into.flow = Instruction::Flow::returns;
  for (const unsigned field : {0U, 16U}) {
    const auto number = static_cast<RegisterNumber>((encoding >> field) % 32);
    if (number != stack && into.may_fall_through()) spoil(Operand::of_register(number), into);
  }
}

// The kernel cannot step a system instruction or an exclusive access. As on x86-64, a call would
// miss the shadow stack.
bool can_be_probed(std::uint32_t encoding, Instruction::Flow flow) {
  const bool is_system = encoding >> 25U == 0x6a;
  const bool is_exclusive = (encoding & 0x3f000000U) == 0x08000000U;
  return !is_system && !is_exclusive && flow != Instruction::Flow::call;
}

}  // namespace
}  // namespace arm64

void lower_arm64(const cs_insn* decoded, std::uint32_t encoding, Instruction& into) {
  if (decoded == nullptr) return arm64::lower_unknown(encoding, into);
  const cs_arm64& detail = decoded->detail->arm64;
  into.flow = arm64::flow_of(*decoded);
  into.is_padding = decoded->id == ARM64_INS_NOP;
  into.can_be_probed = arm64::can_be_probed(encoding, into.flow);
  into.is_cheap_to_probe = into.flow != Instruction::Flow::goes_on;
  if (detail.op_count == 0) return;
  if (into.flow != Instruction::Flow::goes_on) {
    into.target = arm64::operand_of(detail.operands[detail.op_count - 1]);
    if (decoded->id == ARM64_INS_B) into.test = arm64::test_of(detail.cc);
    return;
  }
  if (arm64::add_effects(*decoded, into) || arm64::only_sets_flags(decoded->id)) return;
  for (const cs_arm64_op& operand : std::span{detail.operands, detail.op_count}) {
    const bool is_base = operand.type == ARM64_OP_MEM;
    const bool is_loaded =
        operand.type == ARM64_OP_REG && decoded->mnemonic[0] == 'l' && decoded->mnemonic[1] == 'd';
    if (is_base ? detail.writeback : is_loaded || &operand == detail.operands)
      arm64::spoil(arm64::operand_of(operand), into);
  }
}

}  // namespace hookline
