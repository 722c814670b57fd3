// The part of a process's page that tells of its slow pauses.
#pragma once

#include "outputs/top/board.h"
#include "outputs/top/lines.h"

namespace hookline::top {

// The latest with its evidence, and the totals by verdict. Empty if there has been none.
Lines slow_pause_lines(const Process& process, size_t width, Charset charset);

}  // namespace hookline::top
