// Plain frames on standard output.
#pragma once

#include "outputs/top/display.h"
#include "outputs/top/view.h"

namespace hookline::top {

// Returns after that many frames or the last one, on the order to end, or when the reader has gone.
// Throws Error if a write fails for another reason.
void print_frames(Mailbox& mailbox, const ViewSettings& settings, std::optional<size_t> frames);

}  // namespace hookline::top
