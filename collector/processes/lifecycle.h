// The life of every process in the scope, as a state machine that makes no system call.
//
// Terms. A *process* lasts from its fork to its exit. It runs one *program* after another, each
// until the next exec. A *scan* reads which files the process has mapped, and lets every source
// deal with the new ones, for example by attaching probes. An *entry* is one runtime in one
// process, and becomes one entry of a report.
//
// The aim is that every process is either covered or reported. It is covered if the probes of each
// of its files were in place before the file's code ran. Otherwise it gets the notice late_attach,
// or not_held if it ended before a scan could tell. The one exception is a library that a process
// loads and unloads between two scans, where the process is not made to wait.
//
// Two kinds of input drive the machine, and they do not come in step:
//
//   - *Events* (events.h) say that a process has forked, executed, mapped a file or exited. Each
//     has its time, and those of one process come in order, but any of them may be late.
//   - Scans show the process as it is now. It may have executed another program, or its PID may
//     belong to another process, while the event that says so is still on its way.
//
// So nothing is judged by the order in which it arrives. Whether probes were late follows from
// their time and the program's (coverage.h), and whether an event is about this process or an
// earlier one with its PID follows from the event's time and the process's.
//
// For example, a shell forks at 0 ms and the child executes Ruby at 1 ms. The fork's event arrives
// at 5 ms, and a scan finds Ruby and attaches. The exec's event arrives at 6 ms and starts a new
// program, dated 1 ms. Its first scan finds probes that date from 5 ms, so they were late.
//
// Lifecycle routes the events and knows which scan is due next. Process (process.h) holds what is
// known of one process. Tracker (tracker.h) feeds the machine and does the scans. The tests replay
// events and scans with no kernel.
#pragma once

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "processes/process.h"

namespace hookline {

class LifecycleListener {
 public:
  LifecycleListener() = default;
  LifecycleListener(const LifecycleListener&) = delete;
  LifecycleListener& operator=(const LifecycleListener&) = delete;
  virtual ~LifecycleListener() = default;

  // `fork` is null unless the process is the child of one that is followed.
  virtual void on_begin(Process& /*process*/, const ProcessEvent* /*fork*/) {}
  // Once the process has taken it in. A fork comes to the parent, if the child is not followed. The
  // exit of a thread comes only if the process's own links were tied to it.
  virtual void on_event(Process& /*process*/, const ProcessEvent& /*event*/) {}
  // Whether a first hit must be that of a later process with the same PID.
  [[nodiscard]] virtual bool is_of_successor(const ProcessEvent& /*first_hit*/) const {
    return false;
  }
  // The watch of the process is over, and its entries are about to be taken.
  virtual void on_end(Process& /*process*/, Clock::time_point /*until*/) {}
  // After that, unless the whole watch has ended. The Process is about to be destroyed.
  virtual void on_gone(int /*pid*/) {}
};

class Lifecycle {
 public:
  explicit Lifecycle(LifecycleRules rules) : rules_{rules} {}
  Lifecycle(const Lifecycle&) = delete;
  Lifecycle& operator=(const Lifecycle&) = delete;

  void add_listener(LifecycleListener& listener) { listeners_.push_back(&listener); }

  void apply(const ProcessEvent& event);
  // The process with that PID. If there is none yet, it is taken to begin at that time.
  Process& admit(int pid, Clock::time_point since);
  void retire(int pid, Clock::time_point until);
  // Ends the watch of every process. They can still be listed.
  void end_all(Clock::time_point until);
  // Remembers that this executable needs a link for each process, so that a process which runs it
  // and ends before its scan is known to have lost events.
  void note_probed_executable(std::uint64_t inode);

  // Null for a process that is not followed.
  Process* find(int pid);
  [[nodiscard]] std::map<int, Process>& processes() { return processes_; }
  [[nodiscard]] Clock::time_point next_scan() const;
  // Null if no scan is due by then.
  Process* due_by(Clock::time_point time);
  // The entries of the processes that have ended since the last call.
  std::vector<Entry> take_ended() { return std::exchange(ended_, {}); }
  // Processes that ended after a change which no scan had followed.
  [[nodiscard]] std::uint64_t unseen_processes() const { return unseen_processes_; }

 private:
  void on_fork(const ProcessEvent& fork);
  void on_entry(const ProcessEvent& event);
  void announce(Process& process, const ProcessEvent& event);
  void end(Process& process, Clock::time_point until);

  LifecycleRules rules_;
  std::vector<LifecycleListener*> listeners_;
  Agenda agenda_;
  std::map<int, Process> processes_;
  std::vector<Entry> ended_;
  std::set<std::uint64_t> probed_executables_;
  std::uint64_t unseen_processes_ = 0;
};

}  // namespace hookline
