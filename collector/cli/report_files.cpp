#include "cli/report_files.h"

#include <fmt/format.h>

#include "base/error.h"
#include "launch/user.h"
#include "outputs/json/json.h"
#include "outputs/page/page.h"
#include "outputs/profiles/folded.h"
#include "outputs/profiles/pprof.h"

namespace hookline {

ReportFiles::ReportFiles(const OutputOptions& options) {
  const auto write_json = [](const auto& subject, const Sink& sink) { sink(render_json(subject)); };
  add("--json", options.json_path, {write_json, write_json});
  add("--html", options.html_path, {write_page, write_comparison_page});
  add("--folded", options.folded_path, {write_folded});
  add("--pprof", options.pprof_path, {write_pprof});
  if (options.pprof_path == "-" && isatty(STDOUT_FILENO) != 0)
    throw UsageError{"--pprof is binary, and standard output is a terminal; name a file"};
}

void ReportFiles::add(const char* flag, const std::optional<std::string>& path, Format format) {
  if (!path) return;
  OutputFile file{*path};
  for (const Output& other : outputs_) {
    if (file.clashes_with(other.file)) {
      throw UsageError{"{} and {} would both write to {}; give each a file of its own", other.flag,
                       flag, file.path()};
    }
  }
  if (const auto caller = sudo_caller()) file.give_to(caller->id, caller->group);
  takes_standard_output_ = takes_standard_output_ || path == "-";
  outputs_.push_back({flag, std::move(file), format});
}

OutputFile& ReportFiles::open(const char* flag, const std::string& path) {
  add(flag, path, {});
  return outputs_.back().file;
}

void ReportFiles::write(const Snapshot& snapshot) {
  write_each([&](const Output& output, const Sink& sink) { output.format.report(snapshot, sink); });
}

void ReportFiles::write(const Comparison& comparison) {
  write_each([&](const Output& output, const Sink& sink) {
    if (output.format.comparison == nullptr) throw Error{"{} cannot show two reports", output.flag};
    output.format.comparison(comparison, sink);
  });
}

void ReportFiles::write_each(const std::function<void(const Output&, const Sink&)>& produce) {
  std::vector<std::string> failures;
  for (Output& output : outputs_) {
    if (output.format.report == nullptr) continue;
    try {
      output.file.write_pieces([&](const Sink& sink) { produce(output, sink); });
    } catch (const Error& failure) {
      failures.emplace_back(failure.what());
    }
  }
  if (!failures.empty()) throw Error{"{}", fmt::to_string(fmt::join(failures, "; and "))};
}

}  // namespace hookline
