// One spell of tracing: follows processes through fork, exec and exit, and ends in a Snapshot.
// The caller owns the loop: it waits on descriptor() until next_deadline(), then calls catch_up().
#pragma once

#include <map>
#include <set>
#include <vector>

#include "follow/target.h"
#include "report/snapshot.h"

namespace hookline {

struct SessionSettings {
  KernelSettings kernel;
  std::vector<Adapter> adapters;
  Selection selection;
  bool holds = false;  // whether processes are meant to wait for their probes
};

class Session {
 public:
  // Loads the BPF programs. Throws Error. The settings must outlive it.
  explicit Session(const SessionSettings& settings);

  Target& follow(int pid);

  // Null for a process that is not followed.
  Target* find(int pid);

  // Counting, and every process's clock, starts here.
  void start();

  Programs& programs() { return programs_; }

  void note_switch_set(const Switch& setting) { switches_set_.insert(&setting); }

  [[nodiscard]] int descriptor() const { return programs_.changes_descriptor(); }
  [[nodiscard]] Clock::time_point next_deadline() const;
  void apply_changes();
  void catch_up();

  [[nodiscard]] bool has_targets() const { return !targets_.empty(); }
  [[nodiscard]] const std::set<std::string>& offered_events() const {
    return catalog_.offered_events();
  }

  // The probes stay in place until the session is destroyed, so a report need not wait for that.
  Snapshot finish();

  // Spares the exit the wait for the links of processes that have ended.
  void leave_dead_links() { closer_.close_in_child(); }

 private:
  void on_fork(const hl_process_change& change);
  void retire(int pid, Clock::time_point until);
  void collect_ended(bool make_room);
  void note_unheld_loads();

  const SessionSettings& settings_;
  Programs programs_;
  Closer closer_;
  Catalog catalog_;
  Notices notices_;
  Tracing tracing_;
  std::map<int, Target> targets_;
  std::vector<Subject> ended_;  // whose counts are still in the kernel
  std::map<SubjectId, ProcessReport> reports_;
  std::set<const Switch*> switches_set_;
  std::uint32_t unheld_loads_seen_ = 0;
  Clock::time_point started_;
  Clock::time_point next_housekeeping_;
};

}  // namespace hookline
