#include "processes/tracker.h"

#include <algorithm>
#include <csignal>

#include "adapters/command_name.h"
#include "base/error.h"

namespace hookline {
namespace {

constexpr Nanoseconds longest_turn = std::chrono::milliseconds{10};

}  // namespace

void tell_of_shortage(Process& process) {
  process.tell(Code::attach_failed,
               fmt::format("its events may be missing, because {}", ShortageWatch::problem));
}

void Tracker::add_listener(ProcessListener& listener) {
  listeners_.push_back(&listener);
  lifecycle_.add_listener(listener);
}

void Tracker::enter_scope() {
  for (const int pid : scope_.pids) {
    Process& process = follow(pid);
    require_process(pid);  // had it ended before it was followed, no event would say so
    scan(process, Moment::named);
  }
  if (scope_.kind == HL_NAMED) note_workers();
  feed_->wants_listing(Clock::now());
  reconcile(Moment::found);
}

// A server's work is mostly done by its workers, and a wrapper's by the program that it starts.
void Tracker::note_workers() {
  for (auto& [pid, process] : lifecycle_.processes()) {
    for (const int child : read_children(pid)) {
      if (child == getpid() || lifecycle_.find(child) != nullptr || !live_thread(child) ||
          (process.has_entries() && read_executable_inode(child) != read_executable_inode(pid)))
        continue;
      process.tell_of_uncounted_children();
      identify(process);
    }
  }
}

Process& Tracker::follow(int pid) {
  const Clock::time_point now = Clock::now();
  feed_->add(pid);
  return lifecycle_.admit(pid, now);
}

// Its PID may be that of a process that has ended, and it may have executed another program.
Process& Tracker::follow_now(int pid) {
  feed_->check(pid);
  take_events();
  return follow(pid);
}

bool Tracker::is_descendant(int pid) {
  for (int level = 0; level < 64 && pid > 1; ++level) {
    if (lifecycle_.find(pid) != nullptr) return true;
    pid = read_parent(pid);
  }
  return false;
}

Process* Tracker::find_now(int pid) {
  take_events();
  return lifecycle_.find(pid);
}

void Tracker::take_events() {
  const std::deque<ProcessEvent> events = feed_->receive();
  for (ProcessListener* listener : listeners_) listener->before_events();
  for (const ProcessEvent& event : events) {
    // The kernel knows an executable only by its inode number and its size.
    if (event.kind == ProcessEvent::Kind::executed && scope_.kind == HL_EXECUTABLE &&
        !may_run_executable(event.pid, scope_.path)) {
      feed_->remove(event.pid);
      lifecycle_.retire(event.pid, event.time);
    } else {
      lifecycle_.apply(event);
    }
  }
  for (ProcessListener* listener : listeners_) listener->after_events();
}

void Tracker::scan_due() {
  services_.read_titles(lifecycle_);
  const Clock::time_point now = Clock::now();
  while (Process* process = Clock::now() - now < longest_turn ? lifecycle_.due_by(now) : nullptr)
    feed_->check(process->pid()) ? take_events() : scan(*process, Moment::running);
}

void Tracker::keep_house() {
  if (feed_->wants_listing(Clock::now())) reconcile(Moment::running);
}

// Makes up for events that were lost, and finds the processes that have had none.
void Tracker::reconcile(Moment moment) {
  const Clock::time_point now = Clock::now();
  const std::uint64_t lost_before = std::exchange(events_lost_, feed_->events_lost());
  std::vector<int> gone;
  for (auto& [pid, process] : lifecycle_.processes()) {
    if (kill(pid, 0) != 0 && errno == ESRCH) feed_->remove(pid);
    if (!feed_->contains(pid)) gone.push_back(pid);
    if (events_lost_ != lost_before) process.on_change(now);
  }
  take_events();
  for (const int pid : gone) {
    if (!feed_->contains(pid)) lifecycle_.retire(pid, now);
  }
  if (!scope_.has_unnamed_members()) return;

  std::vector<int> found;
  const ShortageWatch descriptors;
  // A member may have forked between the listing and being followed.
  for (int round = 0; round < 3 && follow_new_members(found); ++round) take_events();
  if (moment == Moment::found && descriptors.saw_shortage())
    throw Error{"cannot list the processes: {}", ShortageWatch::problem};
  for (const int pid : found) {
    if (Process* process = lifecycle_.find(pid))
      moment == Moment::found ? scan(*process, moment) : process->on_change(now);
  }
}

// Returns whether there were any.
bool Tracker::follow_new_members(std::vector<int>& found) {
  const size_t before = found.size();
  try {
    std::vector<int> known;
    known.reserve(lifecycle_.processes().size());
    for (const auto& [pid, process] : lifecycle_.processes()) known.push_back(pid);
    for (const int pid : members_of(scope_, known)) {
      const auto is_owner = [pid](const ProcessListener* listener) { return listener->owns(pid); };
      if (lifecycle_.find(pid) != nullptr || std::ranges::any_of(listeners_, is_owner) ||
          !feed_->can_follow(pid) || !live_thread(pid))
        continue;
      follow(pid);
      found.push_back(pid);
    }
  } catch (const Error&) {
    return false;  // the feed counts each process that finds no room
  }
  return found.size() != before;
}

void Tracker::scan(Process& process, Moment moment) {
  const Clock::time_point began = Clock::now();
  const Nanoseconds work_before = thread_cpu_time();
  const ShortageWatch descriptors;
  ScanOutcome outcome;
  process.coverage().begin_scan();
  try {
    if (feed_->contains(process.pid()) && feed_->can_follow(process.pid()))
      outcome = show_files(process, moment, began);
  } catch (const Error& error) {
    if (moment == Moment::named) throw;
    process.tell(Code::attach_failed, error.what());
  }
  if (descriptors.saw_shortage()) {
    if (moment == Moment::named)
      throw Error{"cannot attach to process {}: {}", process.pid(), ShortageWatch::problem};
    tell_of_shortage(process);
    outcome.needs_polling = true;
  }
  if (process.has_notices()) identify(process);
  process.on_scanned(moment, outcome, began, Clock::now(), thread_cpu_time() - work_before);
}

ScanOutcome Tracker::show_files(Process& process, Moment moment, Clock::time_point now) {
  std::vector<Mapping> mappings = read_mappings(process.pid());
  if (mappings.empty()) {
    const std::optional<int> thread = live_thread(process.pid());
    if (!thread) return {};
    if (*thread != process.thread())
      lifecycle_.apply({.kind = ProcessEvent::Kind::thread_exited,
                        .pid = process.pid(),
                        .time = now,
                        .thread = process.thread()});
    process.set_thread(*thread);
    mappings = read_mappings(*thread);
  }
  const std::uint64_t executable = read_executable_inode(process.thread());
  if (!is_still_in_scope(process, executable)) return {};
  // What it has mapped would be put down to the program before. The other moments cannot wait.
  if (process.awaits_exec(executable, now) && moment == Moment::running)
    return {.needs_polling = true};

  std::vector<Mapping> files = code_files(mappings);
  const ScanOutcome so_far{.is_whole = !mappings.empty()};
  Scan scan{moment,           process.is_fully_loaded(moment, now), std::move(mappings),
            std::move(files), MappedFiles{process.thread()},        so_far};
  for (ProcessListener* listener : listeners_) {
    try {
      listener->on_scan(process, scan);
    } catch (const Error& error) {
      if (moment == Moment::named) throw;
      process.tell(Code::attach_failed, error.what());
      scan.outcome.is_whole = false;
    }
  }
  return scan.outcome;
}

// An exec shows in the mappings, and in /proc/PID/exe, before the kernel drops the process from the
// scope. So mappings can be trusted only if they were read before this check.
bool Tracker::is_still_in_scope(Process& process, std::uint64_t executable) const {
  if (!feed_->contains(process.pid())) return false;
  if (scope_.kind != HL_EXECUTABLE) return true;
  // A member stays one when its file is replaced.
  if (executable == 0 || executable == process.program().inode) return true;
  if (!may_run_executable(process.thread(), scope_.path)) return false;
  if (process.program().inode == 0) process.set_executable(executable);
  return true;
}

void Tracker::identify_by(Process& process, const StartUp& start_up) const {
  const std::string& executable =
      start_up.executable.empty() ? process.program().name : start_up.executable;
  Launch& launch = process.identity().launch.emplace(
      Launch{command_name(executable, start_up.words, adapters_), !start_up.words.empty()});
  launch.services = services_.read(process.thread(), start_up);
  for (const Adapter& adapter : adapters_) {
    for (const auto& [name, setting] : adapter.switches) {
      if (start_up.has(setting)) launch.switches_on.insert(&setting);
    }
  }
}

void Tracker::identify(Process& process) const {
  auto& [start_ticks, command, container, launch] = process.identity();
  // A tick is too coarse to tell every reuse of a PID, so it serves only where a process can
  // return.
  if (start_ticks == 0 && scope_.kind == HL_CGROUP) start_ticks = read_start_ticks(process.pid());
  if (!container) container = read_container(process.thread());
  // A process that has ended already was most likely where its parent is.
  if (!container && !process.has_entries()) container = read_container(process.parent());
  if (!launch) identify_by(process, read_start_up(process.thread()));
  if (launch && (launch->was_readable || command.empty() || !process.has_entries()))
    command = launch->command;
}

const Entry& Tracker::open_entry(Process& process, const std::string& runtime) {
  identify(process);
  services_.expect_title(process, runtime);
  return process.open_entry(runtime);
}

}  // namespace hookline
