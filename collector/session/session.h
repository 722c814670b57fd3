// One spell of tracing: follows the processes of a scope through fork, exec and exit.
// The caller owns the loop: it waits on descriptors() until next_deadline(), then calls catch_up().
#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "base/signals.h"
#include "session/governor.h"
#include "session/observer.h"
#include "session/target.h"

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
  // Loads the BPF programs. Throws Error. The settings must outlive it.
  Session(const SessionSettings& settings, SessionHooks hooks);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // Attaches to what is in the scope now. Throws Error for a process that the user named.
  void enter_scope();

  Target& follow(int pid);

  // Null for a process that is not followed.
  Target* find(int pid);

  // The same, after taking in the news.
  Target* find_now(int pid);

  // Counting, and every process's clock, starts here.
  void start();

  Programs& programs() { return programs_; }

  void note_switches_set(const SetSwitches& switches) { observer_.switches_set = switches; }

  [[nodiscard]] std::vector<int> descriptors();
  [[nodiscard]] Clock::time_point next_deadline() const;
  void apply_changes();
  void catch_up();

  // Takes the signals of signals_of_a_watch. Returns false for one that ends it.
  bool goes_on(Signals& signals);

  // Every subject that has not ended. Those that have go to the hook first.
  void observe(const std::function<void(Observation)>& visit);

  // Ends every subject. The probes stay in place until the session is destroyed, so a report need
  // not wait for that.
  void finish();

  // After finish(), and before a wait that nobody governs.
  void close_links();

  // Spares the exit the wait for the links of processes that have ended.
  void leave_dead_links();

  // After finish(). When the kernel would need seconds to close the links, the watchdog waits
  // for that. Returns whether one does.
  bool leave_slow_links();

  [[nodiscard]] const SessionSettings& settings() const { return settings_; }
  [[nodiscard]] Clock::time_point started() const { return observer_.started; }
  [[nodiscard]] const std::map<int, Target>& targets() const { return targets_; }
  [[nodiscard]] size_t link_count() const { return linker_.count(); }
  [[nodiscard]] const std::set<std::string>& offered_events() const {
    return catalog_.offered_events();
  }

 private:
  void apply(const hl_exec& record);
  void take_revocations();
  void take_moves();
  void take_loads();
  void keep_links_for_debuggers();
  void note_workers();
  void on_fork(const hl_process_change& change);
  Target& target_since(int pid, Clock::time_point time);
  void await_bridges();
  void await_lanes();
  void on_lane_request(Target& target, int thread);
  void end_offers(Clock::time_point now);
  void keep_house(Clock::time_point now);
  bool renew_mark();
  void scan(Moment moment);
  bool follow_new_members(std::vector<int>& found);
  void retire(int pid, Clock::time_point until);
  void end(Target& target, Clock::time_point until);
  void collect_ended(bool make_room);

  const SessionSettings& settings_;
  SessionHooks hooks_;
  Programs programs_;
  Watchdog watchdog_;
  std::unique_ptr<MoveGuard> guard_ = std::make_unique<MoveGuard>(programs_, watchdog_);
  Closer closer_{&watchdog_};
  Catalog catalog_;
  Linker linker_;
  Tracing tracing_;
  std::map<int, Target> targets_;
  std::optional<Governor> governor_;
  std::vector<Subject> ended_;               // whose counts are still in the kernel
  std::map<int, Clock::time_point> offers_;  // of lanes, by process, with their ends
  bool is_finished_ = false;
  Observer observer_{tracing_};
  hl_scope_mark mark_{};
  std::uint64_t changes_lost_at_scan_ = 0;
  Clock::time_point next_housekeeping_;
  Clock::time_point last_scan_;
};

}  // namespace hookline
