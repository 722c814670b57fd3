// One watch of a scope, with or without BPF. It joins the tracker, which follows the processes, to
// the sources, which read them.
//
// The caller owns the loop: it waits on descriptors() until next_deadline(), and calls catch_up().
// Both change with every call of that.
#pragma once

#include <csignal>
#include <functional>
#include <memory>
#include <vector>

#include "base/signals.h"
#include "sources/source.h"

namespace hookline {

inline constexpr const char* slow_links_message =
    "the kernel is slow to remove this many probes, so a child process waits for that and then "
    "ends";

// Those that end `attach` and `serve`, and those that stop a job.
inline Signals signals_of_a_watch() {
  return Signals{SIGHUP, SIGINT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU};
}

class Session {
 public:
  // Loads the BPF programs, unless the settings say why not. Throws Error. The settings must
  // outlive it.
  Session(const SessionSettings& settings, SessionHooks hooks);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // Attaches to what is in the scope now. Throws Error for a process that the user named.
  void enter_scope();
  // The last part of that: a short wait for the processes to be ready to be counted.
  void settle();
  // In place of these, for `run`: before the command is forked, and before it is executed.
  void prepare_command(Environment& environment);
  void follow_command(int pid, const Fd& executable, const StartUp& start_up);
  // Counting, and every process's clock, starts here.
  void start();

  [[nodiscard]] std::vector<int> descriptors() const;
  [[nodiscard]] Clock::time_point next_deadline() const;
  void catch_up();
  // Takes the signals of signals_of_a_watch. Returns false for one that ends the watch.
  bool goes_on(Signals& signals);

  // Every entry that has not ended. Those that have go to the hook first.
  void observe(const std::function<void(Observation)>& visit);
  // Ends every entry. The probes stay in place until `leave` or the session's destruction, so that
  // a report need not wait for their removal.
  void finish();
  // After finish(). Returns whether a helper process stays behind to wait for the kernel.
  bool leave(Leave how);

  [[nodiscard]] const SessionSettings& settings() const { return settings_; }
  [[nodiscard]] Programs* programs() { return programs_.get(); }  // null without BPF
  [[nodiscard]] Tracker& tracker() { return tracker_; }
  [[nodiscard]] std::map<int, Process>& processes() { return tracker_.lifecycle().processes(); }
  [[nodiscard]] Clock::time_point started() const { return started_; }
  [[nodiscard]] Inventory inventory() const;
  // Of processes that got no entry.
  [[nodiscard]] Losses lost_by_nobody() const;
  // The notices that are about no single process.
  [[nodiscard]] std::vector<Notice> general_notices() const;

 private:
  void read_ended(Batch batch);
  void read_batch(const std::vector<Entry>& entries, Batch batch,
                  const std::function<void(Observation)>& visit);
  [[nodiscard]] EntryReading begin_reading(const Entry& entry, Phase phase) const;
  [[nodiscard]] Observation read(const Entry& entry, Phase phase) const;

  const SessionSettings& settings_;
  SessionHooks hooks_;
  std::unique_ptr<Programs> programs_;
  Tracker tracker_;
  SourceContext context_{settings_, hooks_, tracker_, programs_.get()};
  std::vector<std::unique_ptr<Source>> sources_;
  bool has_all_named_ = false;  // each process that the user named has an entry
  Clock::time_point started_;
  Period counted_{{}, Clock::time_point::max()};  // every source has counted for all of this time
  Clock::time_point next_housekeeping_;
};

}  // namespace hookline
