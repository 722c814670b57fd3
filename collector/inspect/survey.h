// The probes of a process, read without attaching to it.
#pragma once

#include <string>
#include <vector>

#include "adapters/adapter.h"
#include "binary/probe_file.h"

namespace hookline {

struct SurveyedFile {
  std::string path;
  ProbeFile probes{};
  std::string problem{};  // it cannot be read, or it lacks the probes that its runtime can have
  bool is_deleted = false;
};

// Throws Error if the file cannot be read as a whole.
SurveyedFile survey_file(const std::string& path, const std::vector<Adapter>& adapters);

// Only the files that have probes or a problem. Throws Error if the process cannot be read.
std::vector<SurveyedFile> survey_process(int pid, const std::vector<Adapter>& adapters);

}  // namespace hookline
