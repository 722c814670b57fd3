// Reads and clears what the BPF program has counted.
#pragma once

#include <hookline_bpf/abi.h>
#include <hookline_bpf/process_abi.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/time.h"

struct collector_bpf;

namespace hookline {

// One runtime in one process. Never 0, and never reused.
using SubjectId = std::uint32_t;
using EventId = std::uint16_t;

struct RawStackCount {
  std::uint32_t stack;  // its number
  bool is_holder;
  std::uint64_t count;
  std::uint64_t total_ns;
};

struct RawRow {
  hl_row totals{};
  std::map<std::uint64_t, std::uint64_t> durations;  // count by a duration in each bucket, in ns
  std::vector<RawStackCount> stacks{};
};

struct RawPath {
  EventId event;
  std::uint64_t hash;
  hl_path totals;
};

// A thread's or a coroutine's: its hl_stack_kind, and its number.
using CallStack = std::pair<std::uint64_t, std::uint64_t>;

// A span that has begun, and whose end has not come.
struct RawOpenSpan {
  EventId event;
  std::uint64_t row;  // its label hash
  std::uint64_t start_ns;
  CallStack stack;  // only of a call, as is the depth
  std::uint64_t call_depth;
};

struct RawCounts {
  // Only a subject's last reading has these.
  struct Open {
    std::vector<RawOpenSpan> spans;
    std::map<std::pair<EventId, CallStack>, std::uint64_t> call_depths;
  };

  std::map<std::pair<EventId, std::uint64_t>, RawRow> rows;  // by event and label hash
  std::unordered_map<std::uint64_t, std::string> texts;      // by hash
  hl_losses losses{};
  std::map<EventId, std::uint64_t> cut_spans;  // of each event whose watch had pauses
  std::optional<std::vector<RawPath>> paths;   // in no order, if they are kept
  Open open;
};

struct MapUse {
  std::string_view name;
  std::uint64_t entries;
  std::uint64_t capacity;
};

constexpr std::uint64_t middle_of_bucket(unsigned octave, unsigned sub_bucket) {
  if (octave == 0) return sub_bucket;
  const std::uint64_t width = std::uint64_t{1} << (octave - 1);
  return (HL_SUB_BUCKETS + sub_bucket) * width + width / 2;
}

class Counters {
 public:
  using BySubject = std::map<SubjectId, RawCounts>;

  explicit Counters(collector_bpf& programs) : programs_{programs} {}

  // Throws Error when too many are alive.
  [[nodiscard]] SubjectId add_subject() const;

  [[nodiscard]] BySubject read(const std::set<SubjectId>& subjects) const;

  // One row with its texts, if it has labels of its own.
  [[nodiscard]] RawCounts read_row(SubjectId subject, EventId event, std::uint64_t labels) const;

  // Reads them for the last time, and leaves the tables as they are.
  [[nodiscard]] BySubject read_last(const std::set<SubjectId>& subjects) const;

  // Reads them for the last time, and clears them. Whatever a link wrote after an earlier last time
  // goes too.
  [[nodiscard]] BySubject take(const std::set<SubjectId>& subjects);

  // Of events under per-file links whose process could not be given a subject.
  [[nodiscard]] std::uint64_t unowned_ring_full() const;
  [[nodiscard]] std::uint64_t unowned_map_full() const;

  // When the table of open spans has been full, drops the older half of those of the event that
  // has most, which are likely abandoned. Call it a few times a second.
  void make_room_for_spans(Clock::time_point now);

  void drop_open_spans(SubjectId subject);

  // For a pause in the watch of one event, once its link has stopped counting. The spans that this
  // cuts are no loss, and neither is any end of that event that finds no begin.
  void drop_open_spans(SubjectId subject, EventId event);

  // For processes whose switches of coroutine may have gone unseen (bpf/switches.bpf.h).
  void forget_coroutines(const std::set<int>& pids) const;

  // The first word of each note that the first thread of a subject has for an event.
  using FirstNotes = std::map<std::pair<SubjectId, EventId>, std::uint64_t>;
  [[nodiscard]] FirstNotes notes_of_first_threads() const;

  // The tables that read() walks are as it last found them.
  [[nodiscard]] std::vector<MapUse> use() const;

 private:
  void evict_spans(Clock::time_point now);
  void evict_call_clocks();
  void drop_span(const hl_span_key& key);
  [[nodiscard]] BySubject harvest(const std::set<SubjectId>& subjects, bool is_last,
                                  bool retires) const;

  collector_bpf& programs_;
  std::map<SubjectId, std::uint64_t> dropped_spans_;
  std::map<SubjectId, std::map<EventId, std::uint64_t>> cut_spans_;
  mutable std::vector<MapUse> walked_;
  SubjectId last_evicted_ = 0;
  Clock::time_point last_eviction_;
};

}  // namespace hookline
