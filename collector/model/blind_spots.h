// What the notices of a report leave unseen. A notice of an unknown code is taken to hide anything.
//
// A notice about one event or gauge begins its text with that name, in saved reports too. One that
// does not is taken to be about every event and gauge.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/snapshot.h"

namespace hookline {

// Whether it keeps a report from being whole.
constexpr bool leaves_a_gap(Reach reach) {
  return reach != Reach::nothing && reach != Reach::unasked && reach != Reach::between_readings;
}

// Something that went unwatched.
struct BlindSpot {
  std::vector<int> pids;  // none if it may be in any process
  NoticeCode code;
  Reach reach;
  std::string event;  // or gauge; empty for any
  std::string why;    // with what to do about it
};

Reach reach_of(const Notice& notice, bool has_bpf = true);

// From the notices, and from the losses of processes that got no entry.
std::vector<BlindSpot> find_blind_spots(const Snapshot& snapshot);

}  // namespace hookline
