// Adds single events up into rows, as the BPF programs do for probes.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>

#include "base/time.h"
#include "model/snapshot.h"

namespace hookline {

struct Occurrence {
  EventKind kind;
  Labels labels{};
  std::uint64_t thread = 0;
  Clock::time_point from{};
  std::optional<Nanoseconds> duration{};  // of a span that has ended
  std::string cause{};                    // of a pause
};

struct TallySettings {
  std::map<EventKind, bool> wanted{};  // with whether it is a span
  std::set<std::string, std::less<>> gauges{};
  bool names_classes = false;
  size_t max_rows = 0;  // for each event
  bool has_fixed_buckets = false;
};

class EventTally {
 public:
  using Listener = std::function<void(const Occurrence&)>;

  // The settings must outlive it. `listen` hears of each event that is counted.
  EventTally(const TallySettings& settings, Listener listen)
      : settings_{settings}, listen_{std::move(listen)} {}

  // These pass over an event that is not wanted.
  void add(Occurrence event);
  // A span whose end will not be seen. `until` is the last moment of the stream.
  void add_unended(const Occurrence& span, Clock::time_point until, bool has_exited);
  void add_stray_end(EventKind kind);

  // The gauge's name must be a constant.
  void add_reading(std::string_view gauge, const Labels& labels, std::int64_t value,
                   Clock::time_point time);
  void add_losses(const Losses& lost) { lost_.add(lost); }

  void add_to(ProcessReport& report) const;

 private:
  Row* count(EventKind kind, Labels labels);

  const TallySettings& settings_;
  Listener listen_;
  std::map<EventKind, std::map<Labels, Row>> rows_;
  std::map<std::pair<std::string_view, Labels>, Gauge> gauges_;
  LevelHistory heap_after_gc_;
  Losses lost_;
};

}  // namespace hookline
