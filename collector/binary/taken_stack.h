// A stack as the kernel took it, before its frames have their names.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/file.h"
#include "model/stacks.h"

namespace hookline {

// Valid UTF-8, and untrusted. What the runtime does not tell is empty, or 0.
struct FrameTexts {
  std::string scope{};  // the module or the class
  std::string name{};
  std::string file{};
  std::uint64_t line = 0;
};

// It has one of the two lists, as its recipe gave them: the innermost first.
struct TakenStack {
  std::vector<std::uint64_t> addresses{};
  std::vector<FrameTexts> texts{};
  bool is_cut = false;
};

// Names the stacks that the recipes of one file take. It ends a stack with cut_stack_frame if that
// was cut, or if the rest of it cannot be trusted.
using StackNamer = std::function<Frames(const TakenStack&)>;

// It is given that file, which the namer may keep open.
using StackNamerMaker = std::function<StackNamer(const Fd&)>;

}  // namespace hookline
