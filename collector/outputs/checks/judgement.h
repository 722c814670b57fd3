// Tests a condition of --fail-if against a report. It passes only if it is false wherever in its
// range the true figure lies, in every process, and nothing that went unseen could make it true.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/snapshot.h"
#include "outputs/checks/fail_condition.h"
#include "outputs/comparison/comparison.h"

namespace hookline {

struct Judgement {
  enum class Outcome : std::uint8_t { passed, unjudged, failed };

  Outcome outcome = Outcome::passed;
  std::vector<std::string> lines{};  // for the user; they quote a target's text
};

// Each process that has the event or the gauge is judged by itself.
Judgement judge(FailCondition condition, const Snapshot& snapshot);

// Of a condition on a change. Each pair that has the event is judged by itself.
Judgement judge(FailCondition condition, const Comparison& comparison);

}  // namespace hookline
