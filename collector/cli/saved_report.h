// Opens a report that --json wrote.
#pragma once

#include <string>

#include "model/snapshot.h"

namespace hookline {

struct SavedReport {
  std::string name;  // for messages
  Snapshot snapshot;
};

// `-` is standard input. Throws Error.
SavedReport load_report(const std::string& path);

}  // namespace hookline
