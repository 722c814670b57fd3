// Turns what was measured around a slow pause into its verdict.
//
// The time of a pause goes three ways: its threads run, they wait for a CPU, or they sleep. The
// rules ask, in this order:
//
//   throttled       Did they lack CPU time, and was their cgroup throttled for long enough to
//                   explain that?
//   paging          Were there major faults enough to explain a good part of the pause?
//   cpu_contention  Did they wait for a CPU while the process had less than it could have used?
//   safepoint       Did most of the pause pass before all threads had stopped?
//   work            Did they run for nearly all of it?
//
// The first three come first because they also delay a thread on its way to the safepoint. There is
// a gap between the bar for each wait and the bar for the last two, and a pause in it is `unknown`.
#pragma once

#include <cstdint>
#include <optional>

#include "model/slow_pause.h"

namespace hookline {

struct CpuUse {
  std::uint64_t cpu_ns = 0;
  std::optional<std::uint64_t> run_queue_ns{};  // some kernels do not keep it
  std::uint64_t major_faults = 0;
  std::uint64_t kernel_ns = 0;  // of cpu_ns, roughly
};

// Each figure is the growth between the two readings.
struct PauseEvidence {
  std::uint64_t window_ns = 0;  // between them. It is longer than the pause if the second was late
  std::optional<CpuUse> process{};
  std::optional<CpuUse> thread{};               // if one thread began and ended the pause
  std::optional<std::uint64_t> throttled_ns{};  // summed over the CPUs, so never too little
  std::uint32_t allowed_cpus = 1;
};

// Fills in the verdict and its evidence. The pause has its duration, and any time to the safepoint.
void judge(SlowPause& pause, const PauseEvidence& evidence);

}  // namespace hookline
