// Condenses one subject's pauses and class loads into a Timeline, in bounded memory.
#pragma once

#include <cstdint>
#include <map>

#include "model/events.h"
#include "model/timeline.h"

namespace hookline {

class TimelineBuilder {
 public:
  // A pause or a class load. A load counts when it begins, whether or not it has a duration.
  void add(EventKind kind, std::uint64_t at_ns, std::uint64_t duration_ns);
  void add_gap(StreamGap gap);

  // Reports of one length get slices of one length. No event may end after it.
  Timeline finish(std::uint64_t length_ns) &&;

 private:
  void add_pause(Pause pause);
  void reach(std::uint64_t time_ns);
  TimeSlice& slice_at(std::uint64_t time_ns);

  Timeline timeline_;  // its pauses are a heap, with the shortest on top
  std::map<std::uint64_t, TimeSlice> slices_;
};

}  // namespace hookline
