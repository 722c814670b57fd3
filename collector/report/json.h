// The JSON report. docs/reports.md describes it.
#pragma once

#include <string>

#include "report/snapshot.h"

namespace hookline {

inline constexpr int report_version = 1;

std::string render_json(const Snapshot& snapshot);

}  // namespace hookline
