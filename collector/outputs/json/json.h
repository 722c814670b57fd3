// The JSON report and the JSON of a comparison. docs/reports.md and docs/compare.md describe them.
#pragma once

#include <string>

#include "model/snapshot.h"
#include "outputs/comparison/comparison.h"

namespace hookline {

inline constexpr int report_version = 1;

std::string render_json(const Snapshot& snapshot);
std::string render_json(const Comparison& comparison);

}  // namespace hookline
