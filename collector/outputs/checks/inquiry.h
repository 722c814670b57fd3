// What one report can answer to one condition of --fail-if: the figure in each process, given the
// report's blind spots, and what may have gone unseen altogether.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "model/blind_spots.h"
#include "outputs/checks/measuring.h"

namespace hookline {

// What a report holds. It must outlive the inquiry.
struct Evidence {
  std::vector<Watched> processes;
  std::span<const BlindSpot> blind_spots;
  std::span<const std::string> method_filters;
  Losses lost_by_nobody;
};

class Inquiry {
 public:
  Inquiry(const FailCondition& condition, Evidence evidence);

  // Whether the condition is about this process, which it is unless it names another runtime.
  [[nodiscard]] bool concerns(const Watched& process) const;

  // A process that cannot have the event is `not_watched`. One that could have had it unseen is
  // `unknown`. `also_blind` is one more reason why its figure may be too low.
  // There is one figure, under no labels, unless the condition selects gauges by their labels.
  [[nodiscard]] std::map<Labels, Measured> measure_in(const Watched& process,
                                                      const std::string& also_blind = "") const;

  // Of all the processes together.
  [[nodiscard]] Measured measure_losses() const;

  // Why there may be events that belong to no row, or to no process of the report.
  [[nodiscard]] const std::vector<std::string>& unseen() const { return unseen_; }

  // What the condition has set aside by naming a runtime.
  [[nodiscard]] const std::vector<std::string>& set_aside() const { return set_aside_; }

  // Why no process could be judged.
  [[nodiscard]] std::string explain_absence() const;

 private:
  void weigh(const BlindSpot& spot);
  void weigh_methods();
  [[nodiscard]] bool has_event(const Watched& process) const;
  [[nodiscard]] bool has_durations(const Watched& process) const;
  [[nodiscard]] bool has_polled_stops(std::span<const int> pids) const;
  [[nodiscard]] bool should_have_event(const Watched& process) const;
  [[nodiscard]] Measured explain_lack_in(const Watched& process) const;
  [[nodiscard]] std::string offer_runtime(const std::set<std::string_view>& runtimes) const;
  [[nodiscard]] const BlindSpot* spot_in(const Watched& process, bool must_name_event) const;

  const FailCondition& condition_;
  Evidence evidence_;
  std::set<int> pids_with_runtime_;
  std::set<int> polled_pids_;  // their stopped time was polled
  std::set<int> pids_;         // these two are of the processes that the condition concerns
  std::set<std::string_view> runtimes_with_event_;
  std::set<std::string_view> runtimes_with_durations_;  // of the event
  std::multimap<int, const BlindSpot*> spots_by_pid_;   // 0 stands for any
  std::vector<std::string> unseen_;
  std::vector<std::string> set_aside_;
};

}  // namespace hookline
