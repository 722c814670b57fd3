// hookline script: a bpftrace program for the probes of a file or a process.
#include <sys/stat.h>

#include <filesystem>

#include "base/error.h"
#include "cli/commands.h"
#include "inspect/script/program.h"
#include "session/built_in.h"

namespace hookline {
namespace {

bpftrace::Subject file_subject(const std::string& path, const std::vector<Adapter>& adapters) {
  SurveyedFile file = survey_file(path, adapters);
  if (!file.probes.has_probes_or_code() && file.probes.bad_notes.empty() &&
      file.probes.needs_loader)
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

bool is_in_first_pid_namespace() {
  constexpr ino_t first_namespace = 0xeffffffc;  // the kernel's PROC_PID_INIT_INO
  struct stat status {};
  return stat("/proc/self/ns/pid", &status) != 0 || status.st_ino == first_namespace;
}

// Opens each file by the path that bpftrace will use.
void add_placements(bpftrace::Subject& subject) {
  const std::string root =
      subject.pid ? fmt::format("/proc/{}/root", live_thread(*subject.pid).value_or(*subject.pid))
                  : "";
  for (const SurveyedFile& file : subject.files) {
    subject.placements[file.path] =
        is_in_first_pid_namespace()
            ? bpftrace::place_function_probes(open_regular(root + file.path), file)
            : bpftrace::refuse_function_probes(
                  file,
                  "it needs a uprobe, which bpftrace 0.17 cannot limit to one process from inside "
                  "a PID namespace");
  }
}

}  // namespace

int script_command(const ScriptOptions& options) {
  if (options.file.has_value() == options.pid.has_value())
    throw UsageError{"script needs either a FILE or --pid PID"};
  const std::vector<Adapter> adapters = load_adapters(options.adapter_paths);
  bpftrace::Subject subject = options.pid ? process_subject(*options.pid, adapters)
                                          : file_subject(options.file.value_or(""), adapters);
  add_placements(subject);
  const bpftrace::Program program = bpftrace::write_program(subject, adapters, options.selection);
  for (const std::string& omission : program.omissions) say(omission);
  print(program.text);
  return 0;
}

}  // namespace hookline
