// Losses and notices, in words.
#pragma once

#include <string>
#include <vector>

#include "outputs/top/board.h"
#include "outputs/top/lines.h"

namespace hookline::top {

// The spans' text is legible.
std::vector<Span> remarks_on(const Process& process, Charset charset);

struct Remark {
  std::string about;  // its processes, or nothing
  Span words;
};

// Processes with the same remark share it.
std::vector<Remark> remarks_on(const Frame& frame, Charset charset);

std::string name_of(const Process& process, Charset charset);

}  // namespace hookline::top
