// Where a function keeps its return address and its caller's frame pointer, at one instruction.
// The table by which exceptions unwind (.eh_frame) tells that, in a small program for each
// function.
#pragma once

#include <optional>
#include <string_view>

#include "binary/code/instruction.h"

namespace hookline {

// The numbers of words in pt_regs.
constexpr RegisterNumber frame_pointer_of(Machine machine) {
  return machine == Machine::x86_64 ? 4 : 29;
}
inline constexpr RegisterNumber arm64_link_register = 30;

// The frame's top is the stack pointer as it was before the call.
struct FrameRule {
  enum class Base : std::uint8_t { other, stack_pointer, frame_pointer };

  Base base = Base::other;
  std::int64_t top = 0;  // from the base
  // These are from the top. A value that has no place there is still in its register.
  std::optional<std::int64_t> frame_pointer{};
  std::optional<std::int64_t> return_address{};

  // Whether the frame pointer now points to this function's own pair of those two values. If it
  // does not, a walk by frame pointers would pass over the caller, or read something else.
  [[nodiscard]] bool has_frame_record(Machine machine) const;

  bool operator==(const FrameRule&) const = default;
};

// The rules of one function. The bytes are untrusted.
struct FrameProgram {
  std::string_view common_rules;
  std::string_view own_rules;
  std::uint64_t code_factor = 1;
  std::int64_t data_factor = -8;
};

// At that distance from the function's start. Nothing if the program is damaged.
std::optional<FrameRule> run_frame_program(const FrameProgram& program, Machine machine,
                                           std::uint64_t distance);

// Nothing if the file does not describe that address.
std::optional<FrameRule> find_frame_rule(const Image& image, Address address);

}  // namespace hookline
