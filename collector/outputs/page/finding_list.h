// The findings at the top of a report's page. They are plain HTML, so they show without scripts.
#pragma once

#include <string>

#include "model/snapshot.h"

namespace hookline {

// The gravest first, each with its advice and a link to its evidence. If there is none, it says so,
// and says what could not be judged.
std::string render_finding_list(const Snapshot& snapshot);

}  // namespace hookline
