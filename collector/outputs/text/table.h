// The table that a person reads.
#pragma once

#include <string>

#include "model/snapshot.h"

namespace hookline {

std::string render_table(const Snapshot& snapshot, bool has_colour = false);

}  // namespace hookline
