// The lanes of one process: one for each copy of the runtime library, in each program that it runs.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "sources/lane/clock.h"
#include "sources/lane/lane_rows.h"
#include "sources/lane/slow_calls.h"
#include "sources/settings.h"

namespace hookline {

// What the lanes of all processes share.
struct LaneRules {
  LaneSettings settings;
  const std::vector<Adapter>& adapters;
  unsigned safe_filters;  // the seccomp filters that every process has inherited from the collector
  bool wants_calls = false;
  std::uint64_t shortest_streamed_ns = 0;  // of the calls that the lanes stream, if they do
  LaneClock clock{};
  Ticker ticker{};
  size_t baseline_bytes = 0;
};

class ProcessLanes {
 public:
  static constexpr size_t max_lanes = 16;

  ProcessLanes(LaneRules& rules, int pid) : rules_{rules}, pid_{pid} {}

  // Takes those that the process has mapped. What they have counted so far belongs to another
  // collector, unless this one `was_watching` when they were made.
  void find(int thread, bool was_watching);

  // One that the process has sent.
  void adopt(const Fd& file);

  // What has been counted so far is left out.
  void restart();

  // Whether that thread can make a lane without harm.
  [[nodiscard]] bool is_safe_for(int thread) const;

  // Those of threads that are about to fork, or to grow a lane. Returns false if a child was
  // refused its lane.
  bool answer_questions();
  [[nodiscard]] std::uint64_t forks_unanswered() const;

  // Those of that runtime's lanes since the last time. `count_unstreamed` adds to their losses.
  SlowCalls take_slow_calls(const std::string& runtime, bool is_last);
  void count_unstreamed(const std::string& runtime, std::uint64_t calls) {
    unstreamed_[runtime] += calls;
  }
  [[nodiscard]] bool has_slow_calls() const;

  [[nodiscard]] int pid() const { return pid_; }
  [[nodiscard]] size_t size() const { return lanes_.size(); }
  [[nodiscard]] std::set<std::string> runtimes() const;

  // Adds the rows of the report's runtime. If a lane is damaged it takes the report's rows away,
  // since they are no longer the whole.
  void add_to(ProcessReport& report, std::vector<Notice>& notices, const LaneReading& reading);

 private:
  struct Lane {
    std::optional<LaneFile> file{};
    std::shared_ptr<const LaneWords> baseline{};
    std::string runtime{own_hooks_runtime};
    std::string damage{};
    std::shared_ptr<const TickedLane> ticks{};
    std::optional<SlowCallReader> slow_calls{};
  };

  template <typename Action>
  static void guard(Lane& lane, Action action);
  void take_baseline(Lane& lane);
  void open(Lane& lane);
  [[nodiscard]] bool may_make_lane(unsigned filters) const;
  void add(std::uint64_t inode, const Fd& file, bool was_watching);

  LaneRules& rules_;
  int pid_;
  unsigned harmless_filters_ = rules_.safe_filters;  // under which a lane may grow
  std::map<std::uint64_t, Lane> lanes_;              // by inode
  std::map<std::string, AdmittedRows> admitted_;     // by runtime
  std::map<std::string, std::uint64_t> unstreamed_;  // likewise
};

}  // namespace hookline
