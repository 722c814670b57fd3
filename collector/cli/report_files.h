// The files that a report is written to. They are opened before anything is traced.
#pragma once

#include <optional>

#include "cli/commands.h"
#include "report/output_file.h"
#include "report/snapshot.h"

namespace hookline {

class ReportFiles {
 public:
  // Throws Error.
  explicit ReportFiles(const TraceOptions& options);

  [[nodiscard]] bool takes_standard_output() const { return takes_standard_output_; }

  // Throws Error.
  void write(const Snapshot& snapshot);

 private:
  std::optional<OutputFile> json_;
  bool takes_standard_output_;
};

}  // namespace hookline
