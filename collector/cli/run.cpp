// hookline run: start a command, follow it and its descendants, and report when it ends.
#include <hookline/lane_layout.h>

#include <algorithm>

#include "adapters/hook_rule.h"
#include "base/terminal.h"
#include "base/text.h"
#include "cli/fail_if.h"
#include "cli/report_files.h"
#include "cli/stream_outputs.h"
#include "cli/tracing.h"
#include "launch/audit/checkpoint_protocol.h"
#include "launch/audit_library.h"
#include "launch/child.h"
#include "launch/signal_relay.h"
#include "outputs/text/table.h"
#include "session/built_in.h"
#include "session/checkpoints.h"
#include "session/recorder.h"

namespace hookline {
namespace {

std::set<std::string> hooks_in(const Fd& executable, const std::string& name) {
  std::set<std::string> names;
  try {
    if (!executable || !is_elf(executable)) return names;
    for (const HookSchema& hook : read_probe_file(executable, name).hooks) {
      names.insert(rule_for(hook).name);
      for (const EventRule& gauge : gauge_rules_for(hook)) names.insert(gauge.name);
    }
  } catch (const CodeCutShort& error) {
    throw CannotRun{error};
  } catch (const Error&) {
    names.clear();  // the report's notices say what is wrong with the file
  }
  return names;
}

// A wrapper hides which runtime will start, so the switch of every runtime that has the event is
// set. The audit library turns a switch on inside its runtime where it knows how. Any other has to
// be in the environment of the whole command.
SetSwitches turn_on_switches(const SessionSettings& settings, Environment& environment) {
  std::set<const Switch*> switches;
  for (const Adapter& adapter : settings.adapters) {
    for (const EventRule& event : adapter.events) {
      if (!event.switch_name.empty() && settings.selection.names(event.name))
        switches.insert(&adapter.switches.at(event.switch_name));
    }
  }
  SetSwitches done;
  std::set<const Switch*> by_variable;
  for (const Adapter& adapter : settings.adapters) {
    for (const EventRule& event : adapter.events) {
      if (event.switch_name.empty() || !settings.selection.wants(event)) continue;
      const Switch& setting = adapter.switches.at(event.switch_name);
      if (!switches.contains(&setting)) continue;
      if (setting.inside.empty()) {
        by_variable.insert(&setting);
        done[&setting] = fmt::format(
            "set {}={}{}{}", setting.variable, setting.value_for(setting.file_name),
            setting.same_as.empty() ? "" : ", for " + setting.same_as, setting.cost_clause());
        continue;
      }
      const InsideSwitch inside = find_runtime(setting.inside)->switch_inside(setting);
      for (const std::string& gift : inside.gifts)
        give_to_runtime(environment, setting.inside, event.name, gift);
      done[&setting] = inside.description;
    }
  }
  environment.turn_on(by_variable);
  return done;
}

void do_without_audit_library(SessionSettings& settings) {
  settings.holds = false;
  for (Adapter& adapter : settings.adapters) {
    for (auto& [name, setting] : adapter.switches) setting.inside.clear();
  }
}

void adopt_identity(Environment& environment, const User& user) {
  if (user.name.empty()) return;
  environment.set("HOME", user.home);
  environment.set("USER", user.name);
  environment.set("LOGNAME", user.name);
}

// A process would never call one more collector, whose report would then be wrong in silence.
void check_nesting(const Environment& environment) {
  static_assert(HL_MAX_COLLECTORS == HOOKLINE_LANE_MAX_COLLECTORS);
  for (const char* variable : {HL_SOCKETS_VARIABLE, HOOKLINE_LANE_SOCKETS_VARIABLE}) {
    if (split(environment.get(variable), ',').size() >= HOOKLINE_LANE_MAX_COLLECTORS)
      throw Error{
          "runs nest at most {} deep, and {} already names that many; leave one out, use `hookline "
          "attach`, or unset the variable if those runs have ended",
          HOOKLINE_LANE_MAX_COLLECTORS, variable};
  }
}

// An option, or a runtime that can only be probed: a whole run of that would be for nothing.
std::string_view what_needs_bpf(const TraceOptions& trace, const SessionSettings& settings,
                                const std::string& executable) {
  const std::string name{base_name(executable)};
  const auto adapter = std::ranges::find_if(settings.adapters, [&name](const Adapter& each) {
    return any_glob_matches(each.command.launchers, name) || any_glob_matches(each.files, name);
  });
  if (adapter == settings.adapters.end() || !adapter->bridge.empty())
    return trace.lane.use == LaneUse::never ? "--lane off" : option_beyond_lane(trace);
  const Runtime* runtime = find_runtime(adapter->runtime);
  return runtime != nullptr && runtime->make_source != nullptr ? option_beyond_counters(trace)
                                                               : std::string_view{adapter->runtime};
}

// All that is settled before the command is started.
struct Job {
  const RunOptions& options;
  SessionSettings settings;
  Environment environment;
  Fd executable;
  std::optional<User> user;
  ReportFiles files;
  FailIf fail_if{options.trace};
  std::string executable_path = read_link(executable.path()).value_or(options.command[0]);
};

struct Outcome {
  int status;
  Snapshot snapshot;
};

Outcome watch_command(Job& job, Session& session, Recorder& recorder) {
  Programs* const programs = session.programs();
  std::optional<Checkpoints> checkpoints;
  if (job.settings.holds && programs != nullptr) {
    add_audit_library(job.environment);
    job.environment.append(HL_SOCKETS_VARIABLE, checkpoints.emplace(session).socket_name(), ',');
  }
  session.prepare_command(job.environment);
  Signals signals{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
  Child child{job.options.command, job.environment, job.user, signals.earlier_mask()};
  raise_descriptor_limit();

  std::optional<SignalWitness> witness;
  programs != nullptr ? programs->watch_signals_to(child.pid())
                      : static_cast<void>(witness.emplace());
  const SignalRelay relay{
      child.pid(), [&session](int pid) { return session.tracker().is_descendant(pid); },
      [&](int number) {
        return witness ? witness->last_signalled(number) : programs->last_signalled(number);
      }};
  session.follow_command(child.pid(), job.executable,
                         {job.executable_path, job.options.command, job.environment.entries()});
  session.start();
  child.release();
  recorder.start(session);

  std::optional<int> status;
  while (!status) {
    std::vector<int> descriptors = session.descriptors();
    if (checkpoints) std::ranges::copy(checkpoints->descriptors(), std::back_inserter(descriptors));
    signals.wait(descriptors, session.next_deadline());
    relay.pass_on(signals);
    if (checkpoints) checkpoints->serve();
    if (!(status = child.status())) session.catch_up();
  }
  checkpoints.reset();
  Snapshot snapshot = recorder.finish(session);
  snapshot.is_single_process =
      programs == nullptr && !child.had_children() &&
      std::ranges::all_of(snapshot.processes, [&child](const ProcessReport& process) {
        return process.pid == child.pid();
      });
  return {*status, std::move(snapshot)};
}

int run_job(Job& job) {
  Recorder recorder{job.settings, open_stream_outputs(job.options.trace, job.files, STDERR_FILENO)};
  Session session{job.settings, recorder.hooks()};
  const auto [status, snapshot] = watch_command(job, session, recorder);
  // A closed standard error is the user's way of not wanting the table.
  write_all(STDERR_FILENO, '\n' + render_table(snapshot, wants_colour(STDERR_FILENO),
                                               job.options.trace.outputs.method_order));
  job.files.write(snapshot);
  const int status_of_conditions = job.fail_if.exit_status(snapshot);
  session.leave(Leave::dead_links);
  recorder.check_stream();
  return status != 0 ? status : status_of_conditions;
}

}  // namespace

int run_command(const RunOptions& options) {
  SessionSettings settings = settings_for(options.trace, {HL_DESCENDANTS});
  settings.holds = true;
  settings.launchers = options.launchers;
  if (options.no_hold) do_without_audit_library(settings);
  Environment environment = Environment::inherited();
  check_nesting(environment);
  for (const std::string& name : options.launchers)
    environment.append(HL_LAUNCHERS_VARIABLE, name, ',');
  Fd executable = open_regular(find_program(options.command.at(0), environment).value_or(""));
  check_event_names(settings.selection, settings.adapters,
                    hooks_in(executable, options.command[0]));
  Job job{options,
          std::move(settings),
          std::move(environment),
          std::move(executable),
          options.user ? find_user(*options.user) : sudo_caller(),
          ReportFiles{options.trace.outputs}};
  require_own_proc();
  check_for_bpf(job.settings, what_needs_bpf(options.trace, job.settings, job.executable_path));
  const bool has_bpf = !job.settings.why_no_bpf;
  job.settings.command_user = job.user ? job.user->id : geteuid();
  if (job.user) adopt_identity(job.environment, *job.user);
  for (const Runtime& runtime : built_in_runtimes()) {
    if (runtime.prepare_command != nullptr)
      runtime.prepare_command(job.environment,
                              {job.settings.selection, has_bpf, job.settings.holds});
  }
  if (has_bpf) job.settings.switches_set = turn_on_switches(job.settings, job.environment);
  return run_job(job);
}

}  // namespace hookline
