// hookline top: a live table of processes.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/terminal.h"
#include "cli/top_watch.h"
#include "cli/tracing.h"
#include "outputs/top/job_control.h"
#include "outputs/top/printer.h"
#include "outputs/top/screen.h"
#include "processes/proc.h"
#include "session/built_in.h"

namespace hookline {
namespace {

constexpr double shortest_interval = 0.1;
constexpr double longest_interval = 3600;
constexpr double most_intervals_in_window = 1000;
constexpr std::uint32_t rows_for_top = 1'000;
constexpr std::uint32_t methods_for_top = 10'000;

std::string describe_scope(const Scope& scope) {
  if (!scope.pids.empty()) return "that --pid names";
  if (scope.kind == HL_NAMESPACE) return "in this PID namespace";
  return (scope.kind == HL_CGROUP ? "in " : "that runs ") + scope.path;
}

top::ViewSettings view_settings(const TopOptions& options) {
  top::ViewSettings view;
  if (options.interval) view.interval = seconds_of(parse_duration(*options.interval));
  if (view.interval < shortest_interval || view.interval > longest_interval)
    throw UsageError{"--interval must be from 100ms to 1h"};
  if (options.window) {
    view.query.window =
        *options.window == "all" ? top::whole_watch : seconds_of(parse_duration(*options.window));
    if (view.query.window != top::whole_watch &&
        view.query.window > most_intervals_in_window * view.interval) {
      throw UsageError{
          "--window can be at most {} intervals; raise --interval, or use --window all",
          most_intervals_in_window};
    }
  }
  const auto in_whole_intervals = [&view](double window) {
    return std::max(1.0, std::round(window / view.interval)) * view.interval;
  };
  view.query.window = in_whole_intervals(view.query.window);
  std::set<double> windows{view.query.window};
  for (const double window : view.windows) windows.insert(in_whole_intervals(window));
  view.windows.assign(windows.begin(), windows.end());
  if (options.sort) view.query.sort = top::column_named(*options.sort);
  view.query.match = options.match;
  return view;
}

// Like `serve`, it gives each process only a share of the kernel's tables.
SessionSettings session_settings(const TopOptions& options) {
  SessionSettings settings = settings_for(options.trace, scope_for(options.scope));
  KernelSettings& kernel = settings.kernel;
  plan_for_long_watch(settings);
  kernel.max_rows = options.trace.max_rows.value_or(rows_for_top);
  if (kernel.max_methods != 0)
    kernel.max_methods = options.trace.max_rows.value_or(methods_for_top);
  return settings;
}

bool chooses_screen(const TopOptions& options) {
  if (options.frames || !is_capable_terminal(STDOUT_FILENO)) return false;
  try {
    top::require_screen();
    return true;
  } catch (const Error& error) {
    say(fmt::format("{}; plain frames follow", error.what()));
    return false;
  }
}

// Returns whether the program is to stop for a while, rather than end.
bool feed(top::Display& display, top::Watch& watch, Signals& signals, double interval_seconds,
          bool has_screen) {
  const auto interval =
      std::chrono::round<Nanoseconds>(std::chrono::duration<double>{interval_seconds});
  Session& session = watch.session();
  const auto descriptors = [&] {
    std::vector<int> all = session.descriptors();
    all.push_back(display.descriptor());
    return all;
  };
  for (Clock::time_point due = session.started(); !display.has_ended();
       signals.wait(descriptors(), std::min(due, session.next_deadline()))) {
    while (const auto signal = signals.next()) {
      if (top::ends_the_program(*signal)) return false;
      if (signal->ssi_signo != SIGWINCH && signal->ssi_signo != SIGCONT) return true;
      if (has_screen && top::is_in_background()) return true;
      display.repaint();
    }
    session.catch_up();
    const Clock::time_point now = Clock::now();
    if (now < due) continue;
    display.post(watch.read());
    // Reading takes half the time at most, since nobody governs meanwhile.
    const Clock::time_point after = Clock::now();
    due = std::max({due + interval, now + interval / 2, after + (after - now)});
  }
  return false;
}

}  // namespace

int top_command(const TopOptions& options) {
  top::ViewSettings view = view_settings(options);
  SessionSettings settings = session_settings(options);
  check_event_names(settings.selection, settings.adapters, {});
  give_up_spare_rights(settings);
  require_scope(settings.scope);
  check_for_bpf(settings, option_beyond_counters(options.trace));
  view.scope = describe_scope(settings.scope);
  view.runtimes = runtime_titles(settings.why_no_bpf.has_value());
  view.has_methods = settings.kernel.max_methods != 0;
  view.charset = top::adopt_locale();
  top::BoardSettings board{view.interval, *(view.windows.end() - 2)};
  if (!settings.scope.is_open()) board.linger = top::whole_watch;
  std::map<int, std::uint64_t> start_ticks;
  for (const int pid : settings.scope.pids) start_ticks[pid] = read_start_ticks(pid);
  const bool has_screen = chooses_screen(options);

  Signals signals = top::take_signals();
  raise_descriptor_limit();
  if (has_screen && !top::stop_until_foreground(signals)) return 0;
  top::Display display{[view, has_screen, frames = options.frames](top::Mailbox& mailbox) {
                         has_screen ? top::run_screen(mailbox, view)
                                    : top::print_frames(mailbox, view, frames);
                       },
                       has_screen ? top::remember_terminal_modes() : [] {}};
  bool has_slow_links = false;
  for (unsigned number = 0;; ++number) {
    bool stops = false;
    {
      top::Watch watch{settings, board, number};
      display.hold_terminal(true);
      watch.start();
      stops = feed(display, watch, signals, view.interval, has_screen);
      display.hold_terminal(false);
      watch.session().finish();
      has_slow_links = watch.session().leave(Leave::if_too_slow);
    }
    if (!stops) break;
    display.settle();
    if (!top::stop_until_continued(signals)) break;
    if (has_screen && !top::stop_until_foreground(signals)) break;
    // A number may have gone to another process meanwhile.
    std::erase_if(settings.scope.pids, [&start_ticks](int pid) {
      return !live_thread(pid) || read_start_ticks(pid) != start_ticks[pid];
    });
  }
  if (display.close() && has_slow_links) say(slow_links_message);
  return 0;
}

}  // namespace hookline
