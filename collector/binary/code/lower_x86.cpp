#include <algorithm>

#include "binary/code/lowering.h"

namespace hookline {
namespace x86 {
namespace {

constexpr RegisterNumber frame = 4;
constexpr RegisterNumber accumulator = 10;
constexpr RegisterNumber stack = 19;

// In the order of pt_regs. Each row has one register's 8, 4, 2 and 1 bytes.
constexpr std::array<std::array<x86_reg, 4>, stack + 1> registers{{
    {X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B},
    {X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B},
    {X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B},
    {X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B},
    {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
    {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL},
    {X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B},
    {X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B},
    {X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B},
    {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B},
    {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL},
    {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL},
    {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL},
    {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
    {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
    {},
    {},
    {},
    {},
    {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL},
}};

// Not of %ah and its kin.
RegisterNumber number_of(unsigned name) {
  static const auto numbers = [] {
    std::array<RegisterNumber, X86_REG_ENDING> table{};
    table.fill(no_register);
    for (RegisterNumber number = 0; number <= stack; ++number) {
      for (const x86_reg each : registers.at(number)) table.at(each) = number;
    }
    table[X86_REG_INVALID] = no_register;
    return table;
  }();
  return name < numbers.size() ? numbers.at(name) : no_register;
}

RegisterNumber owner_of(unsigned name) {
  switch (name) {
    case X86_REG_AH: return number_of(X86_REG_AL);
    case X86_REG_BH: return number_of(X86_REG_BL);
    case X86_REG_CH: return number_of(X86_REG_CL);
    case X86_REG_DH: return number_of(X86_REG_DL);
    default: return number_of(name);
  }
}

Operand operand_of(const cs_x86_op& given, Address next) {
  if (given.type == X86_OP_IMM) return Operand::of_number(static_cast<std::uint64_t>(given.imm));
  if (given.type == X86_OP_REG) {
    const RegisterNumber number = number_of(given.reg);
    return number == no_register ? Operand{} : Operand::of_register(number, given.size);
  }
  if (given.type != X86_OP_MEM) return {};
  Operand place{Operand::Kind::memory,
                number_of(given.mem.base),
                number_of(given.mem.index),
                static_cast<std::uint8_t>(given.mem.scale),
                given.size,
                false,
                static_cast<std::uint64_t>(given.mem.disp)};
  if (given.mem.base == X86_REG_RIP) place.number += next;
  if (given.mem.segment == X86_REG_FS) {
    if (place.index != no_register) return {};
    place.index = std::exchange(place.base, thread_pointer);
  }
  return place;
}

Instruction::Test test_of(unsigned id) {
  using enum Instruction::Test;
  switch (id) {
    case X86_INS_JE: return equal;
    case X86_INS_JNE: return not_equal;
    case X86_INS_JA: return above;
    case X86_INS_JBE: return not_above;
    case X86_INS_JB: return below;
    case X86_INS_JAE: return not_below;
    default: return other;
  }
}

bool is_in_group(const cs_insn& decoded, x86_insn_group group) {
  return std::ranges::count(std::span{decoded.detail->groups, decoded.detail->groups_count},
                            group) != 0;
}

// The kernel refuses a lock, a segment other than %fs and %gs, and the vector encodings. It would
// emulate a call without the shadow stack, which kills a process that has one. It would turn a long
// nop into a call, which writes beneath the stack and leads where no runtime can unwind from.
bool can_be_probed(const cs_insn& decoded, const Instruction& instruction) {
  for (const std::uint8_t byte : std::span{decoded.bytes, decoded.size}) {
    if (std::string_view{"\xf0\x26\x2e\x36\x3e\xc4\xc5\x62\x8f"}.find(static_cast<char>(byte)) !=
            std::string_view::npos ||
        (byte == 0x66 && instruction.flow != Instruction::Flow::goes_on))
      return false;
    if (std::string_view{"\xf2\xf3\x64\x65\x66\x67"}.find(static_cast<char>(byte)) ==
        std::string_view::npos)
      break;
  }
  constexpr size_t bytes_of_call = 5;
  const bool is_long_nop = instruction.is_padding && decoded.size >= bytes_of_call;
  return !is_long_nop && instruction.flow != Instruction::Flow::call &&
         instruction.flow != Instruction::Flow::stops && !is_in_group(decoded, X86_GRP_INT) &&
         !is_in_group(decoded, X86_GRP_PRIVILEGE) && decoded.id != X86_INS_ENDBR64;
}

Operand top_of_stack() { return {.kind = Operand::Kind::memory, .base = stack}; }

Effect move_stack(std::int64_t bytes) {
  return {Effect::Kind::add, Operand::of_register(stack), Operand::of_register(stack),
          Operand::of_number(static_cast<std::uint64_t>(bytes))};
}

// Returns false for an instruction whose effects are not followed.
bool add_effects(const cs_insn& decoded, const Operand& first, Operand second, Instruction& into) {
  using enum Effect::Kind;
  if (first.kind == Operand::Kind::unknown && decoded.detail->x86.op_count != 0) return false;
  switch (decoded.id) {
    case X86_INS_MOVSX:
    case X86_INS_MOVSXD: second.is_signed = true; [[fallthrough]];
    case X86_INS_MOV:
    case X86_INS_MOVABS:
    case X86_INS_MOVZX: into.add({move, first, second}); return true;
    case X86_INS_LEA:
      if (second.kind == Operand::Kind::memory) second.kind = Operand::Kind::sum;
      second.size = first.size;
      into.add({move, first, second});
      return true;
    case X86_INS_CDQE:
      into.add({move,
                Operand::of_register(accumulator),
                {.kind = Operand::Kind::sum, .base = accumulator, .size = 4, .is_signed = true}});
      return true;
    case X86_INS_ADD: into.add({add, first, first, second}); return true;
    case X86_INS_INC: into.add({add, first, first, Operand::of_number(1)}); return true;
    case X86_INS_SUB: into.add({subtract, first, first, second}); return true;
    case X86_INS_AND: into.add({bit_and, first, first, second}); return true;
    case X86_INS_OR: into.add({bit_or, first, first, second}); return true;
    case X86_INS_CMP: into.add({compare, {}, first, second}); return true;
    case X86_INS_XOR:
      if (second.kind != Operand::Kind::sum || first.kind != second.kind ||
          first.base != second.base)
        return false;
      into.add({move, first, Operand::of_number(0)});
      return true;
    case X86_INS_PUSH:
      into.add(move_stack(-8));
      into.add({move, top_of_stack(), first.base == stack ? Operand{} : first});
      return true;
    case X86_INS_LEAVE:
      into.add({move, Operand::of_register(stack), Operand::of_register(frame)});
      into.add({move, Operand::of_register(frame), top_of_stack()});
      into.add(move_stack(8));
      return true;
    case X86_INS_POP:
      into.add({move, first, top_of_stack()});
      into.add(move_stack(8));
      return true;
    default:
      if (!is_in_group(decoded, X86_GRP_CMOV) || decoded.detail->x86.op_count != 2) return false;
      into.add({either, first, first, second});
      return true;
  }
}

Instruction::Flow flow_of(const cs_insn& decoded) {
  using enum Instruction::Flow;
  switch (decoded.id) {
    case X86_INS_JMP: return jump;
    case X86_INS_CALL: return call;
    case X86_INS_RET: return returns;
    case X86_INS_UD2:
    case X86_INS_HLT:
    case X86_INS_INT3:
    case X86_INS_LJMP:
    case X86_INS_RETF:
    case X86_INS_RETFQ: return stops;
    default:
      return is_in_group(decoded, X86_GRP_JUMP) || is_in_group(decoded, X86_GRP_BRANCH_RELATIVE)
                 ? branch
                 : goes_on;
  }
}

}  // namespace
}  // namespace x86

void lower_x86(const cs_insn& decoded, std::span<const std::uint16_t> written, Instruction& into) {
  const cs_x86& detail = decoded.detail->x86;
  const auto operand = [&](size_t number) {
    return number < detail.op_count ? x86::operand_of(detail.operands[number], into.next())
                                    : Operand{};
  };
  into.flow = x86::flow_of(decoded);
  into.test = x86::test_of(decoded.id);
  into.is_padding = decoded.id == X86_INS_NOP || decoded.id == X86_INS_INT3;
  into.can_be_probed = x86::can_be_probed(decoded, into);
  if (into.flow != Instruction::Flow::goes_on) {
    into.target = operand(0);
    into.is_cheap_to_probe = into.destination().has_value();
    return;
  }
  into.is_cheap_to_probe = decoded.id == X86_INS_PUSH && operand(0).kind == Operand::Kind::sum &&
                           operand(0).base != no_register;
  if (into.is_padding || x86::add_effects(decoded, operand(0), operand(1), into)) return;
  for (const std::uint16_t name : written) {
    if (const RegisterNumber owner = x86::owner_of(name); owner != no_register)
      into.spoils |= std::uint64_t{1} << owner;
  }
  // Capstone is unsure which operands are written, so memory in first place is taken to be.
  for (size_t number = 0; number < std::min<size_t>(detail.op_count, 2); ++number) {
    if (operand(number).kind != Operand::Kind::memory) continue;
    const bool is_written = number == 0 && decoded.id != X86_INS_TEST;
    into.add(is_written ? Effect{Effect::Kind::move, operand(number), {}}
                        : Effect{Effect::Kind::compare, {}, operand(number), {}});
  }
}

}  // namespace hookline
