// --fail-if: the conditions are checked before anything starts, and judged when all is written.
#pragma once

#include <vector>

#include "cli/commands.h"
#include "outputs/checks/fail_condition.h"
#include "outputs/comparison/comparison.h"

namespace hookline {

class FailIf {
 public:
  // These throw UsageError, also for a condition that these options can never answer.
  explicit FailIf(const TraceOptions& options);
  explicit FailIf(const ReportOptions& options);

  // Says how each condition fared. 1 if any holds or cannot be judged, and otherwise 0. With a
  // comparison, the snapshot is the report after.
  [[nodiscard]] int exit_status(const Snapshot& snapshot,
                                const Comparison* comparison = nullptr) const;

 private:
  FailIf(const OutputOptions& options, bool has_two_reports);

  std::vector<FailCondition> conditions_;
};

}  // namespace hookline
