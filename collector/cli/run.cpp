// hookline run: start a command, follow it and its descendants, and report when it ends.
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
#include "session/lane_session.h"
#include "session/recorder.h"
#include "sources/lane/lane_socket.h"

namespace hookline {
namespace {

std::set<std::string> hooks_in(const Fd& executable, const std::string& name) {
  std::set<std::string> names;
  try {
    if (!executable || !is_elf(executable)) return names;
    for (const HookSchema& hook : read_probe_file(executable, name).hooks)
      names.insert(rule_for(hook).name);
  } catch (const CodeCutShort& error) {
    throw CannotRun{error};
  } catch (const Error&) {
    names.clear();  // the report's notices say what is wrong with the file
  }
  return names;
}

// A wrapper hides which runtime will start, so the switch of every runtime that has the event is
// set.
std::set<const Switch*> switches_asked_for(const SessionSettings& settings) {
  std::set<const Switch*> switches;
  for (const Adapter& adapter : settings.adapters) {
    for (const EventRule& event : adapter.events) {
      if (!event.switch_name.empty() && settings.selection.names(event.name))
        switches.insert(&adapter.switches.at(event.switch_name));
    }
  }
  return switches;
}

// The audit library turns a switch on inside its runtime where it knows how. Any other has to be in
// the environment of the whole command.
SetSwitches turn_on(const std::set<const Switch*>& switches, const SessionSettings& settings,
                    Environment& environment) {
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
      const auto runtime = std::ranges::find(built_in_runtimes(), setting.inside, &Runtime::name);
      const InsideSwitch inside = runtime->switch_inside(setting);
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
  static_assert(HL_MAX_COLLECTORS == lane::max_collectors);
  for (const char* variable : {HL_SOCKETS_VARIABLE, lane::sockets_variable}) {
    if (split(environment.get(variable), ',').size() >= lane::max_collectors)
      throw Error{
          "runs nest at most {} deep, and {} already names that many; leave one out, use `hookline "
          "attach`, or unset the variable if those runs have ended",
          lane::max_collectors, variable};
  }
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
  int status_of_conditions = 0;

  [[nodiscard]] std::string executable_path() const {
    return read_link(executable.path()).value_or(options.command[0]);
  }

  void report(const Snapshot& snapshot) {
    // A closed standard error is the user's way of not wanting the table.
    write_all(STDERR_FILENO, '\n' + render_table(snapshot, wants_colour(STDERR_FILENO)));
    files.write(snapshot);
    status_of_conditions = fail_if.exit_status(snapshot);
  }
};

Signals block_signals() {
  return Signals{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
}

template <typename... Sources>
std::vector<int> descriptors_of(std::vector<int> all, const std::optional<Sources>&... sources) {
  ((sources ? static_cast<void>(std::ranges::copy(sources->descriptors(), std::back_inserter(all)))
            : void()),
   ...);
  return all;
}

// A process that hands in its lane waits, so its probes are in time even if it was not held.
void take_lanes(LaneSocket& socket, Session& session) {
  socket.serve([&session](const ucred& peer) { return session.find_now(peer.pid) != nullptr; },
               [&session](int pid, const Fd& lane) {
                 Target* target = session.find_now(pid);
                 if (target == nullptr) return;
                 if (lane) target->lanes().adopt(lane);
                 target->look(Moment::held);
               });
}

int run_with_bpf(Job& job) {
  Environment& environment = job.environment;
  Recorder recorder{job.settings, open_stream_outputs(job.options.trace, job.files, STDERR_FILENO)};
  Session session{job.settings, recorder.hooks()};
  const std::set<const Switch*> switches = switches_asked_for(job.settings);
  session.note_switches_set(turn_on(switches, job.settings, environment));
  std::optional<Checkpoints> checkpoints;
  if (job.settings.holds) {
    add_audit_library(environment);
    environment.append(HL_SOCKETS_VARIABLE, checkpoints.emplace(switches).socket_name(), ',');
  }
  std::optional<LaneSocket> lanes;
  if (job.settings.lane.use != LaneUse::never)
    environment.append(lane::sockets_variable, lanes.emplace(job.settings.lane, nullptr).name(),
                       ',');

  Signals signals = block_signals();
  Child child{job.options.command, environment, job.user, signals.earlier_mask()};
  raise_descriptor_limit();
  session.programs().watch_signals_to(child.pid());
  const SignalRelay relay{
      child.pid(), [&session](int pid) { return session.find(pid) != nullptr; },
      [&session](int number) { return session.programs().last_signalled(number); }};
  Target& target = session.follow(child.pid());
  if (job.executable)
    target.prepare_exec(job.executable,
                        {job.executable_path(), job.options.command, environment.entries()});
  session.start();
  child.release();
  recorder.start(session);

  std::optional<int> status;
  while (!status) {
    signals.wait(descriptors_of(session.descriptors(), checkpoints, lanes),
                 session.next_deadline());
    relay.pass_on(signals);
    if (checkpoints) checkpoints->serve(session);
    if (lanes) take_lanes(*lanes, session);
    if (!(status = child.status())) session.catch_up();
  }
  checkpoints.reset();
  lanes.reset();
  job.report(recorder.finish(session));
  session.leave_dead_links();
  recorder.check_stream();
  return *status;
}

int run_by_lane_alone(Job& job, const std::string& why) {
  LaneSession session{job.settings};
  std::optional<LaneSocket> lanes{std::in_place, job.settings.lane, &job.settings.selection};
  job.environment.append(lane::sockets_variable, lanes->name(), ',');

  Signals signals = block_signals();
  Child child{job.options.command, job.environment, job.user, signals.earlier_mask()};
  raise_descriptor_limit();
  const SignalWitness witness;
  const SignalRelay relay{child.pid(), [&session](int pid) { return session.is_descendant(pid); },
                          [&witness](int number) { return witness.last_signalled(number); }};
  session.start(child.pid());
  child.release();

  // An orphan has only its user to show.
  const auto is_ours = [&](const ucred& peer) {
    return peer.uid == (job.user ? job.user->id : geteuid()) || session.is_descendant(peer.pid);
  };
  std::optional<int> status;
  while (!status) {
    signals.wait(descriptors_of(session.descriptors(), lanes), session.next_deadline());
    relay.pass_on(signals);
    lanes->serve(is_ours, std::bind_front(&LaneSession::adopt, &session));
    session.catch_up();
    status = child.status();
  }
  Snapshot snapshot = session.finish(why);
  snapshot.is_single_process =
      !child.had_children() &&
      std::ranges::all_of(snapshot.processes, [&child](const ProcessReport& process) {
        return process.pid == child.pid();
      });
  lanes.reset();
  job.report(snapshot);
  return *status;
}

// A whole run of a runtime that can only trap would be for nothing.
bool may_have_lanes(const Job& job) {
  const TraceOptions& trace = job.options.trace;
  const std::string name{base_name(job.executable_path())};
  return !trace.backend && !trace.stream.is_wanted() && trace.lane.use != LaneUse::never &&
         std::ranges::none_of(job.settings.adapters, [&name](const Adapter& adapter) {
           return adapter.bridge.empty() && (any_glob_matches(adapter.command.launchers, name) ||
                                             any_glob_matches(adapter.files, name));
         });
}

// Nothing if BPF can be used. Throws Error if the lane is no way out either.
std::optional<std::string> why_no_bpf(const Job& job) {
  try {
    choose_backend(job.settings.kernel.backend);
    return std::nullopt;
  } catch (const Error& error) {
    if (!may_have_lanes(job)) throw;
    return error.what();
  }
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
  const std::optional<std::string> why = why_no_bpf(job);
  if (job.user) adopt_identity(job.environment, *job.user);
  for (const Runtime& runtime : built_in_runtimes()) {
    if (runtime.prepare_command != nullptr)
      runtime.prepare_command(job.environment, {job.settings.selection, !why, job.settings.holds});
  }
  const int status = why ? run_by_lane_alone(job, *why) : run_with_bpf(job);
  return status != 0 ? status : job.status_of_conditions;
}

}  // namespace hookline
