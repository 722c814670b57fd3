// The table that a person reads.
#pragma once

#include <string>

#include "model/snapshot.h"

namespace hookline {

enum class MethodOrder : std::uint8_t { self, total, count, max };

std::string render_table(const Snapshot& snapshot, bool has_colour = false,
                         MethodOrder order = MethodOrder::self);

}  // namespace hookline
