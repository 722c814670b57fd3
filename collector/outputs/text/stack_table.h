// The code behind the events of one process, for people.
#pragma once

#include <string>

#include "model/snapshot.h"

namespace hookline {

// The weightiest stacks of each event, those of a lock's holders, and that of the longest pause.
// Each part begins with an empty line. Nothing if the process has no stacks.
std::string render_stacks(const ProcessReport& process);

}  // namespace hookline
