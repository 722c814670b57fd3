// The lines of a report's table that show gauges.
#pragma once

#include <string>

#include "model/process_group.h"
#include "model/snapshot.h"

namespace hookline {

// A line of titles and a line for each gauge, or nothing if there is no gauge.
std::string render_gauges(const ProcessReport& process);
std::string render_gauges(const ProcessGroup& group);

}  // namespace hookline
