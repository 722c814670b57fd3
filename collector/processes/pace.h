// When to scan a process next: soon after a sign of change, and then ever more rarely.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/time.h"

namespace hookline {

// How the collector learns that a process has loaded a library.
enum class Loads : std::uint8_t {
  announced,  // the kernel sends an event
  held,       // the process says so, and waits
  polled,     // only a scan shows it
  unhurried   // likewise, but there are no probes that could come too late
};

class Pace {
 public:
  explicit Pace(Clock::time_point first_scan) : next_{first_scan} {}

  void expect_change(Clock::time_point at);
  // On average, scans of one process may take a hundredth of the collector's time. A held process
  // is only double-checked, and the `crowd` of all processes shares one rate for that.
  void scanned(Clock::time_point now, Nanoseconds cost, Loads loads, size_t crowd = 1);

  [[nodiscard]] Clock::time_point next() const { return next_; }

 private:
  Clock::time_point next_;
  Clock::time_point paid_until_;
  Nanoseconds interval_ = std::chrono::milliseconds{64};
};

}  // namespace hookline
