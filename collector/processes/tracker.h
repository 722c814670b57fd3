// Feeds the lifecycle with events, lists the scope, and scans each process when that is due. It is
// the part of lifecycle.h that talks to the system.
#pragma once

#include <memory>
#include <vector>

#include "adapters/adapter.h"
#include "processes/feed.h"
#include "processes/lifecycle.h"
#include "processes/proc.h"
#include "processes/scope.h"
#include "processes/service_finder.h"

namespace hookline {

// One reading of what a process has mapped.
struct Scan {
  Moment moment;
  bool is_fully_loaded;
  std::vector<Mapping> mappings;
  std::vector<Mapping> files;  // one mapping of each file of code
  MappedFiles opener;
  ScanOutcome outcome;
};

class ProcessListener : public LifecycleListener {
 public:
  // An Error becomes a notice, or ends the command if the user named the process.
  virtual void on_scan(Process& /*process*/, Scan& /*scan*/) {}
  // Around each batch of events, once that has been received.
  virtual void before_events() {}
  virtual void after_events() {}
  // Whether the listener has started that process, which is then in no scope.
  [[nodiscard]] virtual bool owns(int /*pid*/) const { return false; }
};

class Tracker {
 public:
  // The scope and the adapters must outlive it.
  Tracker(const Scope& scope, const std::vector<Adapter>& adapters, LifecycleRules rules,
          std::unique_ptr<ProcessFeed> feed)
      : scope_{scope}, adapters_{adapters}, feed_{std::move(feed)}, lifecycle_{rules} {}

  void add_listener(ProcessListener& listener);
  // Follows and scans what is in the scope now. Throws Error for a process that the user named.
  void enter_scope();
  // Throws Error.
  Process& follow(int pid);

  // The same for a process that has called in by itself, and waits.
  Process& follow_now(int pid);
  // Whether it is followed or descends from a process that is, as far as /proc tells.
  [[nodiscard]] bool is_descendant(int pid);

  // Call take_events and scan_due when the feed's descriptor is readable, or this time has come.
  [[nodiscard]] Clock::time_point next_deadline() const {
    return std::min({lifecycle_.next_scan(), feed_->next_deadline(), services_.next_deadline()});
  }
  void take_events();
  // Does the scans that are due, for a few milliseconds at most.
  void scan_due();
  // Call it a few times a second.
  void keep_house();
  void scan(Process& process, Moment moment);

  // Reads from /proc what the process's identity still lacks.
  void identify(Process& process) const;
  void identify_by(Process& process, const StartUp& start_up) const;
  // Call it for each runtime that a source finds in the process.
  const Entry& open_entry(Process& process, const std::string& runtime);
  // Null for a process that is not followed, even after the latest events.
  Process* find_now(int pid);

  [[nodiscard]] Lifecycle& lifecycle() { return lifecycle_; }
  [[nodiscard]] ServiceFinder& services() { return services_; }
  [[nodiscard]] const ProcessFeed& feed() const { return *feed_; }

 private:
  void note_workers();
  void reconcile(Moment moment);
  bool follow_new_members(std::vector<int>& found);
  ScanOutcome show_files(Process& process, Moment moment, Clock::time_point now);
  bool is_still_in_scope(Process& process, std::uint64_t executable) const;

  const Scope& scope_;
  const std::vector<Adapter>& adapters_;
  std::unique_ptr<ProcessFeed> feed_;
  Lifecycle lifecycle_;
  ServiceFinder services_;
  std::vector<ProcessListener*> listeners_;
  std::uint64_t events_lost_ = 0;  // at the last listing
};

// For a process whose files could not all be opened.
void tell_of_shortage(Process& process);

}  // namespace hookline
