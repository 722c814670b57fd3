// hookline run: start a command, follow it and its descendants, and report when it ends.
#include <thread>

#include "base/embedded.h"
#include "base/signals.h"
#include "cli/report_files.h"
#include "cli/tracing.h"
#include "follow/recorder.h"
#include "launch/cache.h"
#include "launch/checkpoint_protocol.h"
#include "launch/checkpoints.h"
#include "launch/child.h"
#include "launch/python_bridge.h"
#include "plan/hook_rule.h"
#include "report/table.h"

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

void adopt_identity(Environment& environment, const User& user) {
  if (user.name.empty()) return;
  environment.set("HOME", user.home);
  environment.set("USER", user.name);
  environment.set("LOGNAME", user.name);
}

// A supervisor may signal each process in turn, so the command's own copy gets a moment to arrive.
bool command_has_it_too(int number, const Programs& programs) {
  using namespace std::chrono_literals;
  const Clock::time_point recently = Clock::now() - 250ms;
  if (programs.last_signalled(number) < recently) std::this_thread::sleep_for(10ms);
  return programs.last_signalled(number) >= recently;
}

// Only a signal that was aimed at the collector alone is passed on. The terminal's go to the whole
// foreground group, but for the hang-up that it sends to the session's leader.
void pass_on_signals(Signals& signals, const Child& child, Session& session) {
  while (const auto signal = signals.next()) {
    const auto number = static_cast<int>(signal->ssi_signo);
    const bool from_outside =
        signal->ssi_code != SI_KERNEL && session.find(static_cast<int>(signal->ssi_pid)) == nullptr;
    const bool hang_up = number == SIGHUP && signal->ssi_code == SI_KERNEL && getsid(0) == getpid();
    if (number != SIGCHLD && (from_outside || hang_up) &&
        !command_has_it_too(number, session.programs()))
      kill(child.pid(), number);
  }
}

int follow_to_the_end(Child& child, Session& session, std::optional<Checkpoints>& checkpoints,
                      Signals& signals) {
  while (true) {
    std::vector<int> descriptors = session.descriptors();
    if (checkpoints) std::ranges::copy(checkpoints->descriptors(), std::back_inserter(descriptors));
    signals.wait(descriptors, session.next_deadline());
    pass_on_signals(signals, child, session);
    if (checkpoints) checkpoints->serve(session);
    if (const auto status = child.status()) return *status;
    session.catch_up();
  }
}

}  // namespace

int run_command(const RunOptions& options) {
  SessionSettings settings = settings_for(options.trace, {HL_DESCENDANTS});
  settings.holds = !options.no_hold;
  Environment environment = Environment::inherited();
  const Fd executable = open_regular(find_program(options.command.at(0), environment).value_or(""));
  check_event_names(settings.selection, settings.adapters,
                    hooks_in(executable, options.command[0]));
  const std::optional<User> user = options.user ? find_user(*options.user) : sudo_caller();
  ReportFiles files{options.trace};
  require_own_proc();
  Recorder recorder;
  Session session{settings, recorder.hooks()};

  if (user) adopt_identity(environment, *user);
  for (const Switch* setting : switches_asked_for(settings)) {
    environment.turn_on(*setting);
    session.note_switch_set(*setting);
  }
  offer_python_bridge(environment, settings.selection, true);
  std::optional<Checkpoints> checkpoints;
  if (settings.holds) {
    environment.append("LD_AUDIT", publish_file("audit.so", embedded_audit_library().front().bytes),
                       ':');
    environment.append(HL_SOCKETS_VARIABLE, checkpoints.emplace().socket_name(), ',');
  }

  Signals signals{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
  Child child{options.command, environment, user, signals.earlier_mask()};
  raise_descriptor_limit();
  session.programs().watch_signals_to(child.pid());
  Target& target = session.follow(child.pid());
  if (executable) {
    target.prepare_exec(executable, {read_link(executable.path()).value_or(options.command[0]),
                                     options.command, environment.entries()});
  }
  session.start();
  child.release();

  const int status = follow_to_the_end(child, session, checkpoints, signals);
  checkpoints.reset();
  const Snapshot snapshot = recorder.finish(session);
  // A closed standard error is the user's way of not wanting the table.
  write_all(STDERR_FILENO, '\n' + render_table(snapshot));
  files.write(snapshot);
  session.leave_dead_links();
  return status;
}

}  // namespace hookline
