// Finds the figure that a condition of --fail-if asks for, or why a report cannot give it.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>

#include "report/fail_condition.h"
#include "report/snapshot.h"

namespace hookline {

// A condition's measure in one process.
struct Measured {
  enum class Kind : std::uint8_t {
    known,
    at_least,    // more may have happened unseen
    no_event,    // it was watched and did not occur; the value is 0
    no_row,      // it occurred, but not with these labels; the value is 0
    unknown,     // the report cannot tell
    misfit,      // the process's event has no such measure or label
    not_watched  // the process does not have the event
  };

  Kind kind;
  double value = 0;
  std::string why{};  // unless it is known
};

using Asked = FailCondition::Measure;
using Found = Measured::Kind;

// `all` are the rows of one process, which was watched for so many seconds.
Measured measure(const FailCondition& condition, std::span<const Row> all, double seconds);

// To follow a message about a name that is not among these: the nearest, or else a short list.
std::string offer(const std::string& typed, const std::set<std::string>& names);

}  // namespace hookline
