// Where --follow and --trace write.
#pragma once

#include "cli/commands.h"
#include "cli/report_files.h"
#include "sources/uprobe/stream/stream.h"

namespace hookline {

// Opens them among `files`, which must outlive the result. Without --follow-to the lines go to
// `standard_stream`. Throws Error.
StreamOutputs open_stream_outputs(const TraceOptions& options, ReportFiles& files,
                                  int standard_stream);

}  // namespace hookline
