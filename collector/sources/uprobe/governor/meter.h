// The collector's end of the meter in the BPF program.
#pragma once

#include <hookline_bpf/governor_abi.h>

#include <vector>

#include "kernel/programs.h"
#include "kernel/ring.h"

namespace hookline {

class Meter {
 public:
  // Turns it on. Throws Error.
  explicit Meter(Programs& programs);
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;

  // Readable when there are readings.
  [[nodiscard]] int descriptor() const;

  std::vector<hl_reading> take_readings();

 private:
  std::vector<hl_reading> readings_;
  Ring ring_;
};

}  // namespace hookline
