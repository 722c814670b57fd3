// What the governor adds to a report: the marks on sampled rows, and its notices.
#pragma once

#include <map>
#include <set>
#include <string>

#include "adapters/adapter.h"
#include "base/time.h"
#include "model/observation.h"
#include "sources/budget.h"

namespace hookline {

// The time for which one event of one subject was not watched. Suspensions may overlap, and may be
// added again as they go on.
class Gap {
 public:
  void add(Clock::time_point from, Clock::time_point until);
  [[nodiscard]] Nanoseconds length() const { return length_; }

 private:
  Nanoseconds length_{};
  Clock::time_point counted_until_;
};

using GapsByEvent = std::map<std::string, Gap>;

void mark_partly_observed(Observation& seen, const GapsByEvent& gaps, Budget budget);

// For each switch that is known to be on, from the process's start-up or from its events.
void tell_of_switch_costs(Observation& seen, const Adapter& adapter,
                          std::set<const Switch*> switches_on);

Notice exempt_events_over_budget(int pid, Budget budget);

}  // namespace hookline
