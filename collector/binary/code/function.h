// One function, decoded from its start, with the parts that the compiler has moved out of it.
//
// A breakpoint in the middle of an instruction would corrupt the target. So a probe can only be
// placed on an instruction of a Function, and a function is refused as a whole if any of its bytes
// cannot be decoded, or if any of its jumps leads into the middle of an instruction.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "binary/code/machine_state.h"
#include "binary/code/outline.h"

namespace hookline {

// An instruction, with the values before it.
struct Visit {
  const Instruction& instruction;
  const MachineState& state;
  std::span<const Access> accesses;
};

struct Call {
  Address address;
  Value callee;  // as callee_of has it
  MachineState before;
  bool is_tail_call;
};

class Function {
 public:
  // `size` is for a file without a table of frames. Throws NotFound.
  Function(const Image& image, Address entry, std::uint64_t size = 0);
  // A piece of a larger function (pieces.h), with the places in it to which that function jumps.
  Function(const Image& image, Extent piece, std::span<const Address> jumped_to);

  [[nodiscard]] const Image& image() const { return image_; }
  [[nodiscard]] Address entry() const { return outline_.entry(); }
  [[nodiscard]] bool contains(Address address) const { return outline_.contains(address); }
  [[nodiscard]] const std::vector<Instruction>& instructions() const { return instructions_; }

  // Null unless one starts there.
  [[nodiscard]] const Instruction* at(Address address) const;
  // Whether it can be reached in any other way than from the instruction before it.
  [[nodiscard]] bool is_jumped_to(Address address) const;

  // In the order of the addresses. The function's entry is the start of the values.
  void visit(const std::function<void(const Visit&)>& visitor) const;
  [[nodiscard]] MachineState state_before(Address address) const;
  [[nodiscard]] std::vector<Call> calls() const;

  // Its returns and tail calls. Throws NotFound if some way out cannot be told for certain.
  [[nodiscard]] std::vector<Address> exits() const;

 private:
  struct Block {
    unsigned ways_in = 0;
    bool is_jumped_to = false;
    std::optional<MachineState> state{};
  };

  void find_blocks();
  void follow_from_entry();
  void settle_values();
  void follow_block(Address start, std::vector<Address>& pending);
  void pass_on(const MachineState& state, Address start, std::vector<Address>& pending);
  [[nodiscard]] bool leaves(const Instruction& jump, const MachineState& before) const;

  const Image& image_;
  std::vector<Instruction> instructions_;  // by address
  Outline outline_;
  std::map<Address, Block> blocks_;
  std::vector<Address> orphans_;  // blocks that only a table or an exception can lead to
};

}  // namespace hookline
