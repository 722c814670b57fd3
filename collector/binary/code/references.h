// Finds the code that mentions an address, without decoding the whole file. That is how a stripped
// file gives up a function: by a text that only this function uses, which is called its anchor.
#pragma once

#include <span>
#include <vector>

#include "binary/code/image.h"

namespace hookline {

// Bytes that would mention an address, if they are part of an instruction as they seem to be.
struct Mention {
  Address place;
  Address target;
};

// Of addresses that are taken or read, and of calls and jumps too far for one byte. Each search
// reads all of the code, so ask for all targets at once.
std::vector<Mention> find_mentions(const Image& image, std::span<const Extent> targets);

}  // namespace hookline
