// hookline report: show a saved report again, or compare two.
#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/terminal.h"
#include "cli/fail_if.h"
#include "cli/report_files.h"
#include "cli/saved_report.h"
#include "outputs/comparison/comparison_table.h"
#include "outputs/profiles/event_stacks.h"
#include "outputs/text/table.h"

namespace hookline {
namespace {

void check_report_options(const ReportOptions& options) {
  const OutputOptions& outputs = options.outputs;
  if (std::ranges::count(options.paths, "-") > 1)
    throw UsageError{"only one report can come from standard input; name a file for the other"};
  if (options.paths.size() > 1 && (outputs.folded_path || outputs.pprof_path))
    throw UsageError{"--folded and --pprof show one report; write a file for each of the two"};
  if (options.paths.size() > 1 && outputs.method_order != MethodOrder::self)
    throw UsageError{"--sort orders one report, and a comparison is ordered by change; drop it"};
  for (const auto& output :
       {outputs.json_path, outputs.html_path, outputs.folded_path, outputs.pprof_path}) {
    for (const std::string& input : options.paths) {
      std::error_code ignored;
      if (output && *output != "-" && std::filesystem::equivalent(*output, input, ignored))
        throw UsageError{"{} is a report to read, and would be overwritten; name another file",
                         input};
    }
  }
}

void require_call_paths(const SavedReport& report) {
  if (!has_call_paths(report.snapshot) && find_stack_sets(report.snapshot).empty()) {
    throw Error{
        "{} has no call paths and no stacks; record it with --folded or --pprof beside --json",
        report.name};
  }
}

template <typename Subject, typename... Style>
void show_and_write(const Subject& subject, ReportFiles& files, Style... style) {
  // Each output is tried, so that one failure does not cost the other.
  std::exception_ptr failure;
  try {
    files.write(subject);
  } catch (const Error&) {
    failure = std::current_exception();
  }
  if (files.takes_standard_output()) {
    write_all(STDERR_FILENO, render_table(subject, wants_colour(STDERR_FILENO), style...));
  } else {
    print(render_table(subject, wants_colour(STDOUT_FILENO), style...));
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

int report_command(const ReportOptions& options) {
  check_report_options(options);
  const FailIf fail_if{options};
  ReportFiles files{options.outputs};
  const SavedReport first = load_report(options.paths.at(0));
  if (options.paths.size() == 1) {
    if (options.outputs.folded_path || options.outputs.pprof_path) require_call_paths(first);
    show_and_write(first.snapshot, files, options.outputs.method_order);
    return fail_if.exit_status(first.snapshot);
  }
  const SavedReport second = load_report(options.paths[1]);
  const Comparison comparison =
      compare_reports(first.snapshot, second.snapshot, first.name, second.name);
  show_and_write(comparison, files);
  return fail_if.exit_status(second.snapshot, &comparison);
}

}  // namespace hookline
