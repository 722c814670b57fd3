// Learns a layout from a small function that reads it. `rb_gc_count`, for example, follows three
// pointers and returns a word, which is all that there is to know of where Ruby keeps that counter.
#pragma once

#include <optional>
#include <vector>

#include "binary/code/machine_state.h"

namespace hookline {

// What a function does on any of its paths. Its arguments are the start of these values.
struct Summary {
  std::vector<Value> returned;  // each once
  std::vector<Access> accesses;
};

// It follows jumps, and calls of other such functions, and gives up on a path that grows long.
Summary summarise(const Image& image, Address function,
                  std::optional<std::uint64_t> first_argument = std::nullopt);

// The address of the field that a function returns, leaving aside constants, and a pointer on the
// way that it returns when that is null. Throws NotFound unless there is exactly one.
Value returned_field(const Image& image, Address function);

// The constant that a function returns, if it returns nothing else.
std::optional<std::uint64_t> returned_constant(
    const Image& image, Address function,
    std::optional<std::uint64_t> first_argument = std::nullopt);

// Where a call or a jump leads, past any stub of the linker's: a constant for a function of this
// file, and otherwise an import or a pointer.
Value callee_of(const Image& image, const Instruction& call, const MachineState& before);

}  // namespace hookline
