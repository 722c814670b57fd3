// An instruction of x86-64 or arm64, reduced to what the analysis needs: where it goes on, and what
// it does to the general registers and to memory.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "binary/code/image.h"

namespace hookline {

// The number of a register's word in pt_regs.
using RegisterNumber = std::uint8_t;
inline constexpr RegisterNumber thread_pointer = 32;  // which BPF cannot read there
inline constexpr RegisterNumber register_count = 33;
inline constexpr RegisterNumber no_register = 0xff;

// How functions are called.
struct Convention {
  std::span<const RegisterNumber> arguments;
  RegisterNumber result;
  RegisterNumber stack;
  std::uint64_t lost_in_call;  // a bit for each register
};

const Convention& convention_of(Machine machine);

struct Operand {
  enum class Kind : std::uint8_t {
    unknown,
    sum,    // base + index * scale + number; so also a plain register, or a constant
    memory  // what is at that sum
  };

  Kind kind = Kind::unknown;
  RegisterNumber base = no_register;
  RegisterNumber index = no_register;
  std::uint8_t scale = 1;
  std::uint8_t size = 8;
  bool is_signed = false;
  std::uint64_t number = 0;

  static Operand of_register(RegisterNumber base, std::uint8_t size = 8) {
    return {.kind = Kind::sum, .base = base, .size = size};
  }
  static Operand of_number(std::uint64_t number) { return {.kind = Kind::sum, .number = number}; }
};

struct Effect {
  enum class Kind : std::uint8_t {
    move,  // of `left`
    add,
    subtract,
    bit_and,
    bit_or,
    either,  // one of the two, by a condition
    compare  // it has no `into`
  };

  Kind kind = Kind::move;
  Operand into{};  // a register, or memory
  Operand left{};
  Operand right{};
};

struct Instruction {
  enum class Flow : std::uint8_t { goes_on, jump, branch, call, returns, stops };
  // Of a branch on the last comparison, without a sign.
  enum class Test : std::uint8_t { other, equal, not_equal, above, not_above, below, not_below };

  Address address = 0;
  std::uint8_t size = 0;
  Flow flow = Flow::goes_on;
  Test test = Test::other;
  bool is_padding = false;
  bool can_be_probed = true;
  bool is_cheap_to_probe = false;  // the kernel does its work, and need not step it
  Operand target{};
  std::uint64_t spoils = 0;  // a bit for each register that it changes in some other way
  std::uint8_t effect_count = 0;
  std::array<Effect, 3> effect_list{};

  [[nodiscard]] Address next() const { return address + size; }
  [[nodiscard]] std::span<const Effect> effects() const {
    return {effect_list.data(), effect_count};
  }
  void add(const Effect& effect) { effect_list.at(effect_count++) = effect; }

  [[nodiscard]] bool may_fall_through() const {
    return flow == Flow::goes_on || flow == Flow::branch || flow == Flow::call;
  }
  // Of a jump or a branch that has it in the instruction.
  [[nodiscard]] std::optional<Address> destination() const {
    const bool is_direct = (flow == Flow::jump || flow == Flow::branch) &&
                           target.kind == Operand::Kind::sum && target.base == no_register;
    return is_direct ? std::optional{target.number} : std::nullopt;
  }
};

}  // namespace hookline
