// The JSON report and the JSON of a comparison. docs/reference/report.md describes them.
#pragma once

#include <string>

#include "model/snapshot.h"
#include "outputs/comparison/comparison.h"

namespace hookline {

inline constexpr int report_version = 1;

std::string render_json(const Snapshot& snapshot);
std::string render_json(const Comparison& comparison);

}  // namespace hookline
