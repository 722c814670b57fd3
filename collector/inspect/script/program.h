// A whole bpftrace program for the probes of a file or a process.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "adapters/selection.h"
#include "inspect/script/placement.h"
#include "inspect/survey.h"
#include "processes/proc.h"

namespace hookline::bpftrace {

struct Subject {
  std::vector<SurveyedFile> files;  // with absolute paths; exactly one, without a pid
  std::optional<int> pid{};
  StartUp start_up{};
  std::map<std::string, Placements> placements{};  // by path
};

struct Program {
  std::string text;
  std::vector<std::string> omissions;  // wanted events that it lacks; its header repeats them
};

// Throws UsageError for an unknown event, and Error if there is nothing to count.
Program write_program(const Subject& subject, const std::vector<Adapter>& adapters,
                      Selection selection);

}  // namespace hookline::bpftrace
