// hookline script: a bpftrace program for the probes of a file or a process.
#include <filesystem>

#include "base/error.h"
#include "cli/commands.h"
#include "inspect/script/program.h"
#include "session/built_in.h"

namespace hookline {
namespace {

bpftrace::Subject file_subject(const std::string& path, const std::vector<Adapter>& adapters) {
  SurveyedFile file = survey_file(path, adapters);
  if (file.probes.sites.empty() && file.probes.bad_notes.empty() && file.probes.needs_loader)
    file.problem = "name a library that it loads, or the running process with --pid";
  // bpftrace compares the path with what the process has mapped, and may run in another folder.
  std::error_code failure;
  file.path = std::filesystem::canonical(path, failure);
  if (failure) {
    throw Error{"cannot resolve {}: {}; bpftrace needs a path that leads to the file", path,
                reason(failure.value())};
  }
  return {{std::move(file)}};
}

bpftrace::Subject process_subject(int pid, const std::vector<Adapter>& adapters) {
  return {survey_process(pid, adapters), pid, read_start_up(live_thread(pid).value_or(pid))};
}

}  // namespace

int script_command(const ScriptOptions& options) {
  if (options.file.has_value() == options.pid.has_value())
    throw UsageError{"script needs either a FILE or --pid PID"};
  const std::vector<Adapter> adapters = load_adapters(options.adapter_paths);
  const bpftrace::Program program =
      bpftrace::write_program(options.pid ? process_subject(*options.pid, adapters)
                                          : file_subject(options.file.value_or(""), adapters),
                              adapters, options.selection);
  for (const std::string& omission : program.omissions) say(omission);
  print(program.text);
  return 0;
}

}  // namespace hookline
