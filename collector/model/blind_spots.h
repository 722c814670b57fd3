// What a notice means for the figures beside it. This is the one place that knows the codes, so a
// new code that cannot make a figure incomplete must be added to blind_spots.cpp. Until then it is
// taken to hide anything.
//
// A notice about one event begins its text with that event's name, in saved reports too. One that
// does not is taken to be about every event.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/snapshot.h"

namespace hookline {

enum class Reach : std::uint8_t {
  nothing,          // it tells of a cost, or explains another notice
  unasked,          // an event that nobody named has no row
  no_row,           // something that was asked for has no row, and the other rows are whole
  own_rows,         // the rows that its process has may be too low
  own_times,        // their times may be too low, and their counts are whole
  own_runtime,      // a stock runtime went unwatched, which hides none of a program's own hooks
  other_processes,  // processes may be missing, and the rows of its own are whole
  anything
};

// Whether it keeps a report from being whole.
constexpr bool leaves_a_gap(Reach reach) {
  return reach != Reach::nothing && reach != Reach::unasked;
}

// Something that went unwatched.
struct BlindSpot {
  std::vector<int> pids;  // none if it may be in any process
  std::string code;
  Reach reach;
  std::string event;  // empty for any
  std::string why;    // with what to do about it
};

Reach reach_of(const Notice& notice, bool has_bpf = true);

// From the notices, and from the losses of processes that got no entry.
std::vector<BlindSpot> find_blind_spots(const Snapshot& snapshot);

}  // namespace hookline
