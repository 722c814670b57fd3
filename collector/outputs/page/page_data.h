// The JSON that a page's scripts read. It is theirs alone, and may change with them. Its text is
// printable, its times are nanoseconds, and a report's long lists are columns, which pack better.
#pragma once

#include <string>

#include "model/snapshot.h"
#include "outputs/comparison/comparison.h"

namespace hookline {

std::string page_data(const Snapshot& snapshot);
std::string page_data(const Comparison& comparison);

}  // namespace hookline
