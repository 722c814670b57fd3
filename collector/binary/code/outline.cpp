#include "binary/code/outline.h"

#include <algorithm>

#include "binary/code/decoder.h"
#include "binary/code/frames.h"

namespace hookline {

void decode_extent(const Image& image, const Extent& extent, const InstructionVisitor& visit) {
  constexpr size_t max_bytes = size_t{1} << 20U;
  constexpr size_t work_of_decoding = 4;
  const std::uint64_t size = extent.end - extent.start;
  if (size > max_bytes) throw TooLarge{extent.start};
  const std::string code =
      image.offset_of_code(extent.start) ? image.bytes(extent.start, size) : "";
  for (Address address = extent.start; address < extent.end;) {
    image.charge(work_of_decoding);
    const auto instruction =
        code.size() != size
            ? std::nullopt
            : decode(image.machine(), std::string_view{code}.substr(address - extent.start),
                     address);
    if (!instruction) throw NotFound{"its code at {:#x} cannot be decoded", address};
    visit(*instruction);
    address = instruction->next();
  }
}

Outline::Outline(const Image& image, Address entry, std::uint64_t size, Limits limits,
                 const InstructionVisitor& visit) {
  const Fragment own = find_fragment(image, entry).value_or(Fragment{{entry, entry + size}});
  if (own.extent.start != entry || own.extent.end <= entry || own.starts_inside_frame)
    throw NotFound{"no function starts at {:#x}", entry};
  add(own.extent, limits);
  for (size_t done = 0; done < extents_.size(); ++done) {
    decode_extent(image, Extent{extents_[done]}, [&](const Instruction& instruction) {
      visit(instruction);
      const std::optional<Address> target = instruction.destination();
      const bool is_conditional = instruction.flow == Instruction::Flow::branch;
      if (const auto more =
              target ? own_fragment_for(image, *target, is_conditional) : std::nullopt)
        add(*more, limits);
    });
  }
}

void Outline::add(const Extent& extent, Limits limits) {
  std::uint64_t size = extent.end - extent.start;
  for (const Extent& other : extents_) {
    if (other.start < extent.end && extent.start < other.end)
      throw NotFound{"its functions overlap at {:#x}", extent.start};
    size += other.end - other.start;
  }
  extents_.push_back(extent);
  if (extents_.size() > limits.fragments || size > limits.bytes) throw TooLarge{entry()};
}

// Compilers seldom make a conditional jump to another function, so one is taken to stay in this
// function.
std::optional<Extent> Outline::own_fragment_for(const Image& image, Address target,
                                                bool is_conditional) const {
  if (contains(target) || image.is_in_stub(target)) return std::nullopt;
  const std::optional<Fragment> fragment = find_fragment(image, target);
  if (fragment && (fragment->starts_inside_frame || fragment->extent.start != target ||
                   is_conditional || jumps_back(image, fragment->extent)))
    return fragment->extent;
  return std::nullopt;
}

bool Outline::jumps_back(const Image& image, const Extent& extent) const {
  constexpr std::uint64_t longest_frameless_part = 1024;
  if (extent.end - extent.start > longest_frameless_part) return false;
  bool is_found = false;
  decode_extent(image, extent, [&](const Instruction& instruction) {
    const std::optional<Address> target = instruction.destination();
    is_found = is_found || (target && *target != entry() && contains(*target));
  });
  return is_found;
}

bool Outline::contains(Address address) const {
  return std::ranges::any_of(extents_,
                             [address](const Extent& extent) { return extent.contains(address); });
}

}  // namespace hookline
