// The gauges of the processes that share their labels. A series is the sum of what its members have
// now, and ends with the last member that has it.
#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "outputs/metrics/samples.h"

namespace hookline {

class GroupGauges {
 public:
  void set(const SeriesName& name, std::uint64_t process, double value, Clock::time_point now) {
    series_[name][process] = {value, now};
  }

  void remove_member(std::uint64_t process);

  // Drops the values that were not set again at `now`. Returns how many series have ended.
  size_t remove_older_than(Clock::time_point now);

  [[nodiscard]] bool contains(const SeriesName& name) const { return series_.contains(name); }
  [[nodiscard]] size_t size() const { return series_.size(); }

  // The names are valid until the next change.
  [[nodiscard]] std::vector<std::pair<const SeriesName*, double>> sums() const;

 private:
  struct Value {
    double value;
    Clock::time_point when;
  };

  std::map<SeriesName, std::map<std::uint64_t, Value>> series_;  // each by process
};

}  // namespace hookline
