// The groups of options that the commands are made of. Each stores into the struct that it is
// given.
#pragma once

#include "cli/commands.h"
#include "cli/usage/grammar.h"

namespace hookline {

// Their defaults differ.
enum class Tracer { run, attach, serve, top };

usage::Group scope_group(ScopeOptions& options);
usage::Group event_group(TraceOptions& options, Tracer tracer);
usage::Group probe_group(TraceOptions& options, Tracer tracer);
usage::Group stream_group(StreamOptions& options);

// With a selection, the outputs of call paths switch methods on in it.
usage::Group output_group(OutputOptions& options, Selection* selection);

usage::Group launch_group(RunOptions& options);
usage::Group duration_group(AttachOptions& options);
usage::Group metric_group(ServeOptions& options);
usage::Group view_group(TopOptions& options);
usage::Group list_group(ListOptions& options);
usage::Group script_group(ScriptOptions& options);
usage::Group doctor_group(DoctorOptions& options);
usage::Group help_group(HelpOptions& options);

}  // namespace hookline
