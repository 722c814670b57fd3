// What a source keeps of one entry's slow pauses between its observations.
#pragma once

#include <deque>
#include <utility>

#include "model/observation.h"

namespace hookline {

class PauseLog {
 public:
  void add(SlowPause pause) {
    all_.add(pause);
    if (new_.size() == max_new) new_.pop_front();
    new_.push_back(std::move(pause));
  }

  void hand_to(Observation& seen) {
    seen.report.slow_pauses.add(all_);
    for (SlowPause& pause : std::exchange(new_, {}))
      seen.new_slow_pauses.push_back(std::move(pause));
  }

 private:
  static constexpr size_t max_new = 1000;

  SlowPauses all_;
  std::deque<SlowPause> new_;
};

}  // namespace hookline
