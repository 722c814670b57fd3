// Searches machine code for the few patterns that compilers make of a call with constant arguments.
//
// It decodes nothing from a function's start, so it may take other bytes for an instruction. It
// knows x86-64 and arm64.
#pragma once

#include <cstdint>
#include <string_view>

namespace hookline::lane {

// Where an instruction puts a constant.
enum class Place {
  first_argument,
  second_argument,
  system_call,  // wherever the number of a system call may be on its way to the kernel
  anywhere
};

inline constexpr size_t nowhere = std::string_view::npos;

// Finds the next instruction from `from` on that puts the number there. Returns the offset of its
// end, or `nowhere`.
size_t find_constant(std::string_view code, uint16_t number, Place place, size_t from = 0) noexcept;

// Whether such an instruction is near enough to the offset to belong to the same call.
bool has_constant_near(std::string_view code, size_t offset, uint16_t number, Place place) noexcept;

// Whether a system call follows shortly, either in line or at the start of a function that is
// called.
bool leads_to_system_call(std::string_view code, size_t offset) noexcept;

// Whether the code may do anything else with that pointer than call what it points to.
bool may_copy_pointer(std::string_view code, const uintptr_t& pointer) noexcept;

}  // namespace hookline::lane
