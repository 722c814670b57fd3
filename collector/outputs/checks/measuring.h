// Finds the figure that a condition of --fail-if asks for, in one process.
//
// A report need not hold all that happened, so the answer is a range in which the true figure must
// lie. Whatever is missing widens it: 4 lost events make a count of 10 into "10 to 14", and a span
// with no duration leaves a maximum without an upper bound. The range is certain, never likely. A
// percentile is known only to its bucket of the histogram, even when nothing is missing. A
// sample gives no bound on a percentile, since the calls that were not timed can be the slow ones.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "model/gauges.h"
#include "model/snapshot.h"
#include "outputs/checks/fail_condition.h"

namespace hookline {

struct Measured {
  enum class Kind : std::uint8_t {
    figure,
    no_event,    // it was watched and certainly did not occur; the range is 0
    no_row,      // it occurred, but certainly not with these labels; the range is 0
    unknown,     // the report can give no range
    not_watched  // the process does not have the event
  };

  Kind kind;
  std::string why{};  // with what to do, unless the figure is exact
  double least = 0;
  double most = 0;               // it can be infinite
  std::optional<double> seen{};  // as the table shows it
  bool is_rounded = false;  // nothing is missing, and the range is that of a histogram's bucket
};

using Asked = FailCondition::Measure;
using Found = Measured::Kind;

// One process, or the sum of several.
struct Watched {
  std::string_view runtime;
  std::span<const int> pids;
  std::span<const Row> rows;
  double seconds;
  Losses lost;
  bool has_vm_pauses = false;
  std::span<const Gauge> gauges{};
  std::optional<std::uint64_t> polled_stopped_ns{};
  // These two can tell of a lack only in a sum of processes.
  std::span<const GaugeKey> partial_gauges{};
  bool is_polled_time_whole = true;
};

// `blindness` says why any number of its events may have gone unseen, and is empty if none did.
Measured measure(const FailCondition& condition, const Watched& watched,
                 const std::string& blindness);

// The labels that an event or a gauge had, for when a condition selects none of them.
struct SeenLabels {
  void add(const Labels& labels);
  [[nodiscard]] Measured explain_no_match(const FailCondition& condition) const;

  std::set<std::string> names;
  std::map<std::string, std::set<std::string>> values;
};

// To follow a message about a name that is not among these: the nearest, or else a short list.
std::string offer(const std::string& typed, const std::set<std::string>& names);

}  // namespace hookline
