// Finds the figure that a condition of --fail-if asks of a gauge, in one process.
//
// Gauges are never added up: a whole already holds its parts, and two parts need not have peaked at
// the same moment. So each gauge that a condition selects is judged by itself.
#pragma once

#include <map>
#include <string>

#include "outputs/checks/measuring.h"

namespace hookline {

// By the sorted labels of each gauge that is selected. If none is, the one entry says why.
// `blindness` says why readings may be missing, and is empty if none is.
std::map<Labels, Measured> measure_gauges(const FailCondition& condition, const Watched& watched,
                                          const std::string& blindness);

}  // namespace hookline
