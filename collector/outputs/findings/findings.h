// What is wrong with a process, in plain sentences, and what to try next. The table, the page and
// the JSON report all take them from here. A healthy process has none.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/snapshot.h"

namespace hookline {

// Its sentences are printable.
struct Finding {
  std::string_view code;  // docs/reference/verdicts.md lists them
  std::string text;
  std::string advice;
  double gravity = 0;  // the higher the worse, among findings of one code, or among those of pauses
  size_t process = 0;  // its place in the report
  // The places in its process of the listed slow pause, or of the row, that it is about.
  std::optional<size_t> pause{};
  std::optional<size_t> row{};
};

// Process by process, and for each the gravest first.
std::vector<Finding> find_findings(const Snapshot& snapshot);

// Whether the report has enough readings of its memory for a leak to show.
bool is_growth_judged(const ProcessReport& process);

// For a heap that grew while too few collections reached its old objects. That is no finding, since
// a healthy heap does the same, but a leak would look no different. Otherwise it is empty.
std::string describe_doubtful_growth(const ProcessReport& process);

}  // namespace hookline
