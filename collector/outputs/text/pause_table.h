// The part of the table that says why: a process's slowest pauses, and the report's findings.
#pragma once

#include <string>

#include "model/snapshot.h"

namespace hookline {

// "3 work (90.0 ms), 1 paging (1.20 s)", or nothing.
std::string describe_verdicts(const SlowPauses& pauses);

// A line of titles and the pauses, or nothing.
std::string render_slow_pauses(const ProcessReport& process);

std::string render_findings(const Snapshot& snapshot);

}  // namespace hookline
