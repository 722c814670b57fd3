// Lays the processes out, with as many columns as there is room for.
#pragma once

#include "outputs/top/grid.h"
#include "outputs/top/view.h"

namespace hookline::top {

// The heading, and then the rows that the scroll shows.
Lines process_table(const View& view, Scroll scroll, size_t width);

// Every column, whole. No cell is empty and only the last has spaces, so a script can split it.
Lines plain_process_table(const View& view);

}  // namespace hookline::top
