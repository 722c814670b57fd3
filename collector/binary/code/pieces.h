// The way into a function that is too large to keep, such as an interpreter's loop into which the
// compiler has inlined what is looked for.
//
// All of the function is decoded and checked. What is kept are its pieces: runs of instructions
// that end at a jump or a return. In a piece, nothing is known of the values that come from
// elsewhere.
#pragma once

#include <list>

#include "binary/code/function.h"

namespace hookline {

using InstructionTest = std::function<bool(const Instruction&)>;

struct Pieces {
  Outline whole;
  std::list<Function> wanted;
};

// Those that have a wanted instruction. Throws NotFound.
Pieces find_pieces(const Image& image, Address entry, const InstructionTest& is_wanted);

}  // namespace hookline
