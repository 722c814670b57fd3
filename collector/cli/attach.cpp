// hookline attach: report on running processes.
#include "base/error.h"
#include "base/signals.h"
#include "base/text.h"
#include "cli/tracing.h"
#include "report/json.h"
#include "report/table.h"

namespace hookline {
namespace {

// Here every library is loaded already, so any name that is not on offer is a mistake.
void require_events_exist(const SessionSettings& settings, const std::set<std::string>& offered) {
  check_event_names(settings.selection, settings.adapters, offered);
  for (const std::string& pattern : unmatched_patterns(settings.selection, offered)) {
    if (!is_glob(pattern) && !is_standard_event(pattern)) {
      throw UsageError{
          "unknown event '{}': these processes do not have it (see hookline list --pid)", pattern};
    }
  }
}

}  // namespace

int attach_command(const AttachOptions& options) {
  const Nanoseconds duration =
      options.duration ? parse_duration(*options.duration) : Nanoseconds::zero();
  const SessionSettings settings = settings_for(options.trace, false);
  check_event_names(settings.selection, settings.adapters, {});
  require_own_proc();
  const std::set<int> pids{options.pids.begin(), options.pids.end()};
  for (const int pid : pids) require_process(pid);
  std::optional<OutputFile> json = open_json(options.trace);
  std::optional<OutputFile> table;
  if (options.trace.json_path != "-") table.emplace("-");

  Signals signals{SIGHUP, SIGINT, SIGTERM};
  raise_descriptor_limit();
  Session session{settings};
  for (const int pid : pids) {
    Target& target = session.follow(pid);
    require_process(pid);  // had it ended before it was followed, nobody would tell
    target.look(Moment::first_look);
  }
  require_events_exist(settings, session.offered_events());
  session.start();
  const Clock::time_point deadline =
      options.duration ? Clock::now() + duration : Clock::time_point::max();
  say(fmt::format(
      "watching {} process{} {}", pids.size(), pids.size() == 1 ? "" : "es",
      options.duration ? "for " + format_seconds(seconds_of(duration)) : "until Ctrl-C"));

  while (session.has_targets() && Clock::now() < deadline && !signals.next()) {
    signals.wait({session.descriptor()}, std::min(deadline, session.next_deadline()));
    session.catch_up();
  }

  const Snapshot snapshot = session.finish();
  // Each output is tried, so that one failure does not cost the other.
  std::exception_ptr failure;
  try {
    if (json) json->write(render_json(snapshot));
  } catch (const Error&) {
    failure = std::current_exception();
  }
  table ? table->write(render_table(snapshot))
        : static_cast<void>(write_all(STDERR_FILENO, render_table(snapshot)));
  if (failure) std::rethrow_exception(failure);
  return 0;
}

}  // namespace hookline
