#include "cli/report_files.h"

#include "launch/user.h"
#include "report/json.h"

namespace hookline {

ReportFiles::ReportFiles(const TraceOptions& options)
    : takes_standard_output_{options.json_path == "-"} {
  if (!options.json_path) return;
  json_.emplace(*options.json_path);
  if (const auto caller = sudo_caller()) json_->give_to(caller->id, caller->group);
}

void ReportFiles::write(const Snapshot& snapshot) {
  if (json_) json_->write(render_json(snapshot));
}

}  // namespace hookline
