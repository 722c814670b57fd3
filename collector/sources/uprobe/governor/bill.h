// Turns the meter's readings of one process into the time that it lost.
#pragma once

#include <hookline_bpf/governor_abi.h>

#include <deque>

#include "base/time.h"

namespace hookline {

class Bill {
 public:
  // `trap` is the least that a hit takes outside the BPF program.
  Nanoseconds add(const hl_reading& reading, Nanoseconds trap);

  // The cores that the latest readings kept busy.
  [[nodiscard]] double intensity() const;

  // The next reading belongs to another window.
  void end_window() { latest_.clear(); }

 private:
  struct Item {
    Nanoseconds time;
    Nanoseconds cost;
  };

  Nanoseconds last_work_{};
  std::deque<Item> latest_;
};

}  // namespace hookline
