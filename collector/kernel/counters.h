// Reads and clears what the BPF program has counted.
#pragma once

#include <hookline_bpf/abi.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>

namespace hookline {

// One runtime in one process. Never 0, and never reused.
using SubjectId = std::uint32_t;
using EventId = std::uint16_t;

struct RawRow {
  hl_row totals{};
  std::map<std::uint64_t, std::uint64_t> durations;  // count by the middle of each bucket, in ns
};

struct RawCounts {
  std::map<std::pair<EventId, std::uint64_t>, RawRow> rows;  // by event and label hash
  std::unordered_map<std::uint64_t, std::string> texts;      // by hash
  hl_losses losses{};
};

std::uint64_t middle_of_bucket(unsigned octave, unsigned sub_bucket);

class Counters {
 public:
  struct Maps {
    int rows;
    int histograms;
    int texts;
    int spans;
    int losses;
  };

  explicit Counters(const Maps& maps) : maps_{maps} {}

  // Throws Error when too many are alive.
  SubjectId add_subject();

  [[nodiscard]] std::map<SubjectId, RawCounts> read(const std::set<SubjectId>& subjects) const;
  void erase(const std::set<SubjectId>& subjects) const;

  // Drops the older half of the open spans of the event that has most, which are likely abandoned.
  void evict_spans() const;

 private:
  Maps maps_;
  SubjectId last_subject_ = 0;
};

}  // namespace hookline
