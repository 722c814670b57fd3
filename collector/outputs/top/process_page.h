// The page of one process: its pauses, its losses and notices, its events and its methods.
#pragma once

#include "outputs/top/view.h"

namespace hookline::top {

// The view must have opened one. The result may be longer than the screen.
Lines process_page(const View& view, size_t width);

}  // namespace hookline::top
