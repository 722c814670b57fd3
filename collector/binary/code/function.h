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

  [[nodiscard]] const Image& image() const { return image_; }
  [[nodiscard]] Address entry() const { return entry_; }
  [[nodiscard]] bool contains(Address address) const;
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

  void decode_fragment(const Extent& extent);
  [[nodiscard]] std::optional<Extent> own_fragment_for(const Instruction& jump) const;
  [[nodiscard]] bool jumps_back(const Extent& extent) const;
  void find_blocks();
  void find_values();
  void follow_block(Address start, std::vector<Address>& pending);
  void pass_on(const MachineState& state, Address start, std::vector<Address>& pending);
  [[nodiscard]] bool leaves(const Instruction& jump, const MachineState& before) const;

  const Image& image_;
  Address entry_;
  std::vector<Extent> extents_;
  std::vector<Instruction> instructions_;  // by address
  std::map<Address, Block> blocks_;
  std::vector<Address> orphans_;  // blocks that only a table or an exception can lead to
};

// All the instructions of a fragment. Throws NotFound.
std::vector<Instruction> decode_extent(const Image& image, const Extent& extent);

}  // namespace hookline
