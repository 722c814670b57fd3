// Finds the section that a breakpoint at a line and column should go to.
#pragma once

#include "model.h"

namespace hookline::impl::code {

// False if no change in the root can change the winner.
bool may_hold_nearest(const Root& root, hookline_position position);

// `wanted` are the sections that may win. Of equals, the first of them does. Null if none does.
Section* find_nearest(const Source& source, const std::vector<Section*>& wanted,
                      hookline_position position);

}  // namespace hookline::impl::code
