// Where a function's code lies: its own fragment, and those that the compiler has moved out of it.
#pragma once

#include <functional>
#include <vector>

#include "binary/code/instruction.h"

namespace hookline {

using InstructionVisitor = std::function<void(const Instruction&)>;

class TooLarge : public NotFound {
 public:
  explicit TooLarge(Address entry)
      : NotFound{"its function at {:#x} is too large to analyse", entry} {}
};

class Outline {
 public:
  struct Limits {
    size_t bytes;
    size_t fragments;
  };

  // Decodes the function to find its fragments, and keeps no instruction. `size` is for a file
  // without a table of frames. Throws NotFound.
  Outline(const Image& image, Address entry, std::uint64_t size, Limits limits,
          const InstructionVisitor& visit);
  explicit Outline(Extent only) : extents_{only} {}

  [[nodiscard]] Address entry() const { return extents_.front().start; }
  [[nodiscard]] bool contains(Address address) const;

 private:
  void add(const Extent& extent, Limits limits);
  [[nodiscard]] std::optional<Extent> own_fragment_for(const Image& image, Address target,
                                                       bool is_conditional) const;
  [[nodiscard]] bool jumps_back(const Image& image, const Extent& extent) const;

  std::vector<Extent> extents_;
};

// Each instruction of a fragment, from its start. Throws NotFound.
void decode_extent(const Image& image, const Extent& extent, const InstructionVisitor& visit);

}  // namespace hookline
