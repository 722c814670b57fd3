// What `run` does without the right to load BPF: it follows the processes that hand in a lane.
// The caller owns the loop, as with a Session.
#pragma once

#include <map>
#include <set>

#include "model/notices.h"
#include "processes/proc_text.h"
#include "sources/lane/process_lanes.h"
#include "sources/settings.h"

namespace hookline {

class LaneSession {
 public:
  // The settings must outlive it.
  explicit LaneSession(const SessionSettings& settings);

  // Of the command, which is about to run.
  void start(int pid);

  void adopt(int pid, const Fd& lane);

  // Whether it descends from the command, as far as can be told.
  [[nodiscard]] bool is_descendant(int pid) const;

  [[nodiscard]] std::vector<int> descriptors() const;
  [[nodiscard]] Clock::time_point next_deadline() const;
  void catch_up();

  // `why` is what stands in the way of BPF.
  Snapshot finish(const std::string& why);

 private:
  struct Process {
    std::uint64_t order;
    Clock::time_point since;
    Fd handle;  // readable once it has ended
    ProcessLanes lanes;
    std::string command{};
    Container container{};

    [[nodiscard]] bool has_ended() const;
  };

  const EventRule* rule_of(int pid, const std::string& runtime, const HookSchema& hook);
  void report_on(int pid, Process& process);

  const SessionSettings& settings_;
  LaneRules rules_;
  int command_ = 0;
  Clock::time_point started_;
  std::uint64_t last_order_ = 0;
  std::map<int, Process> processes_;
  std::multimap<std::uint64_t, ProcessReport> reports_;
  std::set<EventRule> events_;
  std::set<std::string> offered_events_;
  Notices notices_;
};

}  // namespace hookline
