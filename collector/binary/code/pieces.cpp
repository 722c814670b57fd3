#include "binary/code/pieces.h"

#include <algorithm>

namespace hookline {

Pieces find_pieces(const Image& image, Address entry, const InstructionTest& is_wanted) {
  constexpr Outline::Limits limits{.bytes = size_t{1} << 20U, .fragments = 256};
  std::vector<Address> starts;
  std::vector<Address> jumped_to;
  std::vector<Extent> kept;
  Extent piece;
  bool is_piece_kept = false;
  Outline whole{image, entry, 0, limits, [&](const Instruction& instruction) {
                  if (piece.end != instruction.address) {
                    piece.start = instruction.address;
                    is_piece_kept = false;
                  }
                  piece.end = instruction.next();
                  if (!is_piece_kept && is_wanted(instruction)) {
                    is_piece_kept = true;
                    kept.emplace_back();
                  }
                  if (is_piece_kept) kept.back() = piece;
                  if (!instruction.may_fall_through()) piece = {};
                  starts.push_back(instruction.address);
                  if (const auto target = instruction.destination()) jumped_to.push_back(*target);
                }};
  std::ranges::sort(starts);
  std::ranges::sort(jumped_to);
  for (const Address target : jumped_to) {
    if (whole.contains(target) && !std::ranges::binary_search(starts, target))
      throw NotFound{"its jump to {:#x} leads into an instruction", target};
  }
  Pieces pieces{std::move(whole), {}};
  for (const Extent& extent : kept) {
    pieces.wanted.emplace_back(image, extent,
                               std::span{std::ranges::lower_bound(jumped_to, extent.start),
                                         std::ranges::lower_bound(jumped_to, extent.end)});
  }
  return pieces;
}

}  // namespace hookline
