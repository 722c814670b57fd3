// A view as a whole screen, or as a frame of plain text.
#pragma once

#include <set>
#include <string>

#include "outputs/top/view.h"

namespace hookline::top {

struct Size {
  size_t width = 80;
  size_t height = 24;
};

// Exactly as many lines as the height, and none too wide. It also fits the view's scroll.
Lines draw_screen(View& view, Size size, bool has_keyboard = true);

// `told` has the remarks of the frame before, which are not repeated, and gets this one's.
std::string plain_frame(const View& view, std::set<std::string>& told);

}  // namespace hookline::top
