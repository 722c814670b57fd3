// hookline attach: report on running processes.
#include "base/error.h"
#include "base/signals.h"
#include "base/terminal.h"
#include "base/text.h"
#include "cli/fail_if.h"
#include "cli/progress.h"
#include "cli/report_files.h"
#include "cli/stream_outputs.h"
#include "cli/tracing.h"
#include "outputs/text/table.h"
#include "session/recorder.h"

namespace hookline {
namespace {

// Here every library is loaded already, so any name that is not on offer is a mistake.
void require_events_exist(const SessionSettings& settings, const std::set<std::string>& offered) {
  check_event_names(settings.selection, settings.adapters, offered);
  for (const std::string& pattern : unmatched_patterns(settings.selection, offered)) {
    if (!is_glob(pattern) && !is_standard_name(pattern)) {
      throw UsageError{
          "unknown event '{}': these processes do not have it (see hookline list --pid){}", pattern,
          suggest_event(pattern, offered)};
    }
  }
}

}  // namespace

int attach_command(const AttachOptions& options) {
  const Nanoseconds duration =
      options.duration ? parse_duration(*options.duration) : Nanoseconds::zero();
  const FailIf fail_if{options.trace};
  const Scope scope = scope_for(options.scope);
  if (scope.kind == HL_NAMESPACE)
    throw UsageError{"--pid is required, or --cgroup or --exe; see hookline attach --help"};
  SessionSettings settings = settings_for(options.trace, scope);
  check_event_names(settings.selection, settings.adapters, {});
  require_scope(settings.scope);
  check_for_bpf(settings, option_beyond_counters(options.trace));
  ReportFiles files{options.trace.outputs};
  Recorder recorder{settings, open_stream_outputs(options.trace, files, STDOUT_FILENO)};
  std::optional<OutputFile> table;
  if (!files.takes_standard_output()) table.emplace("-");

  Signals signals = signals_of_a_watch();
  raise_descriptor_limit();

  Session session{settings, recorder.hooks()};
  session.enter_scope();
  if (settings.scope.kind == HL_NAMED)
    require_events_exist(settings, session.inventory().offered_events);
  session.start();
  const Clock::time_point deadline =
      options.duration ? Clock::now() + duration : Clock::time_point::max();
  const size_t count = session.processes().size();
  say(fmt::format(
      "watching {} process{} {}", count, count == 1 ? "" : "es",
      options.duration ? "for " + format_seconds(seconds_of(duration)) : "until Ctrl-C"));

  recorder.start(session);

  // More may come into a cgroup, or run an executable, so a wait that was asked for is not cut
  // short.
  bool awaits_more = settings.scope.is_open();
  ProgressLine progress{duration, options.trace.stream};
  while (Clock::now() < deadline && session.goes_on(signals) && !recorder.has_lost_its_reader()) {
    if (session.processes().empty() && !awaits_more) break;
    if (!session.processes().empty() && !options.duration) awaits_more = false;
    const Clock::time_point redraw = progress.update(session.processes().size());
    signals.wait(session.descriptors(), std::min({deadline, redraw, session.next_deadline()}));
    session.catch_up();
  }
  progress.clear();

  const Snapshot snapshot = recorder.finish(session);
  // Each output is tried, so that one failure does not cost the other.
  std::exception_ptr failure;
  try {
    files.write(snapshot);
    recorder.check_stream();
  } catch (const Error&) {
    failure = std::current_exception();
  }
  const std::string text =
      render_table(snapshot, wants_colour(table ? STDOUT_FILENO : STDERR_FILENO),
                   options.trace.outputs.method_order);
  table ? table->write(text) : static_cast<void>(write_all(STDERR_FILENO, text));
  if (session.leave(Leave::if_too_slow)) say(slow_links_message);
  if (failure) std::rethrow_exception(failure);
  return fail_if.exit_status(snapshot);
}

}  // namespace hookline
