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
  // killed_for_memory, heap_growth, heap_full, memory_growth, explicit_gc, or the name of a
  // verdict.
  std::string_view code;
  std::string text;
  std::string advice;
  size_t process = 0;                // its place in the report
  std::optional<SlowPause> pause{};  // that it is about; without one it is about memory or a row
};

// Process by process, and for each the gravest first.
std::vector<Finding> find_findings(const Snapshot& snapshot);

}  // namespace hookline
