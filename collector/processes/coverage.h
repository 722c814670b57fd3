// Whether the probes of one program were in place before its code ran, and what to say if they were
// not. A process gets a new Coverage at each exec. lifecycle.h has the whole picture.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/time.h"
#include "model/notice.h"
#include "processes/pace.h"

namespace hookline {

// When a scan takes place.
enum class Moment : std::uint8_t {
  named,  // before the watch begins, in a process that the user named; a failure is an error
  found,  // before the watch begins, in any other; a failure is a notice
  held,   // the process waits, and has not yet run its new code
  running
};

struct LifecycleRules {
  Loads loads = Loads::announced;
  bool follows_children = true;
  bool holds = false;               // processes are meant to wait for their probes
  bool can_link_by_thread = false;  // probes can outlive a process's first thread
};

// The probes of one mapped file.
struct Attachment {
  std::string path;
  std::uint64_t inode;
  Clock::time_point since;  // when they began to count
};

class Coverage {
 public:
  // For a program that was running when it came into the scope.
  Coverage(const LifecycleRules& rules, Clock::time_point since)
      : rules_{&rules}, scanned_until_{since} {}
  // `has_own_probes` is whether the parent has links that count for no other process.
  [[nodiscard]] Coverage after_fork(Clock::time_point time, bool shares_memory,
                                    bool has_own_probes) const;
  // `is_same_file` is whether the program that ends has the same executable.
  [[nodiscard]] Coverage after_exec(Clock::time_point time, std::uint64_t inode, bool is_same_file);

  // What its executable shows. `launcher` is its name, if what it starts cannot be held.
  void on_executable(bool loads_libraries, std::optional<std::string> launcher);
  // A probed file that is known to run with no probes yet.
  void on_unattached(const std::string& path, std::uint64_t inode) { late_[path] = inode; }
  // It has waited since its fork or exec, so nothing that was attached meanwhile was late.
  void on_fresh_start();
  // It stopped waiting before the last scan was over.
  void on_gave_up();
  void set_leader_exited(bool has_exited) { leader_exited_ = has_exited; }

  // A scan is wanted, whatever the cause.
  void on_change(Clock::time_point time);
  // The cause is that it is mapping a file.
  void on_load() { has_unscanned_load_ = true; }
  // The program has ended at that time.
  void on_end(Clock::time_point time);
  void begin_scan() { attached_while_held_.clear(); }
  // If the file's code may have run without these probes, and the cause is a known change, returns
  // how long after that they came. `is_told` is whether another notice covers the gap.
  std::optional<Nanoseconds> on_attached(const Attachment& attachment, Moment moment,
                                         bool is_told = false);
  // A scan that began at that time has dealt with every file.
  void on_whole_scan(Clock::time_point began, bool is_fully_loaded);

  [[nodiscard]] bool is_held() const { return state_ == State::held; }
  [[nodiscard]] bool has_inherited_probes() const { return state_ == State::inherited; }
  [[nodiscard]] bool has_unscanned_change() const { return unscanned_change_.has_value(); }
  [[nodiscard]] bool has_leader_exited() const { return leader_exited_; }

  // `name` is the program's, and `is_probed` is whether it has a runtime that is watched.
  [[nodiscard]] std::vector<Notice> notices(int pid, const std::string& name, bool is_probed) const;

 private:
  enum class State : std::uint8_t {
    watched,    // scans find whatever it loads
    held,       // it waits at each load
    unwatched,  // it may have loaded and dropped a library that no scan saw
    inherited   // it runs with its parent's breakpoints, whose links count none of its hits
  };

  [[nodiscard]] bool had_unscanned_load(Clock::time_point time) const {
    return has_unscanned_load_ || load_scanned_at_ > time;
  }
  [[nodiscard]] std::optional<Notice> explain_lateness(int pid, const std::string& name) const;

  const LifecycleRules* rules_;
  State state_ = State::watched;
  bool leader_exited_ = false;

  Clock::time_point scanned_until_;  // probes from before this time were in time
  std::optional<Clock::time_point> unscanned_change_;
  std::optional<Clock::time_point> scanned_change_;
  bool has_unscanned_load_ = false;
  Clock::time_point load_scanned_at_;
  std::set<std::pair<Clock::time_point, std::uint64_t>> judged_;  // attachments since that time
  std::map<std::string, std::uint64_t> late_;                     // inode numbers, by path
  std::map<std::string, std::uint64_t> attached_while_held_;      // by the last scan

  bool loads_libraries_ = false;
  std::optional<std::string> name_as_launcher_;
  std::set<std::string> launchers_before_;  // that it has come by since it was last held
};

}  // namespace hookline
