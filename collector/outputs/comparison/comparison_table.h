// A comparison as a person reads it.
#pragma once

#include <string>

#include "outputs/comparison/comparison.h"

namespace hookline {

std::string render_table(const Comparison& comparison, bool has_colour = false);

}  // namespace hookline
