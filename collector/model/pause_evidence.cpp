#include "model/pause_evidence.h"

#include <algorithm>

namespace hookline {
namespace {

// Shares of the pause.
constexpr double clear_wait = 0.35;
constexpr double slight_wait = 0.25;
constexpr double most_of_it = 0.6;
constexpr double longest_window = 1.25;

// The most that one major fault can cost: of the kernel's time, and of sleep on a slow disk.
constexpr double work_for_fault_ns = 1e6;
constexpr double sleep_for_fault_ns = 10e6;

// All are multiples of the window.
struct Shares {
  double ran;
  double waited;
  double in_kernel;
  double faults;  // in each nanosecond

  Shares(const CpuUse& use, std::uint64_t window_ns)
      : ran{static_cast<double>(use.cpu_ns) / static_cast<double>(window_ns)},
        waited{static_cast<double>(use.run_queue_ns.value_or(0)) / static_cast<double>(window_ns)},
        in_kernel{static_cast<double>(use.kernel_ns) / static_cast<double>(window_ns)},
        faults{static_cast<double>(use.major_faults) / static_cast<double>(window_ns)} {}

  [[nodiscard]] double slept() const { return std::max(0.0, 1 - ran - waited); }

  [[nodiscard]] double worked_on_faults() const {
    return std::min(in_kernel, faults * work_for_fault_ns);
  }

  // A fault on a disk is mostly sleep, and one on compressed memory is the kernel's work.
  [[nodiscard]] double paged(double sleep) const {
    return std::min(sleep, faults * sleep_for_fault_ns) + worked_on_faults() / std::max(ran, 1.0);
  }

  // The share of the pause that would have been saved with all the CPU time that it could use. More
  // threads than CPUs wait for each other, which is nobody else's doing.
  [[nodiscard]] double starved(std::uint32_t cpus) const {
    const double wanted = std::min(ran + waited, std::max<double>(cpus, 1));
    return std::max(0.0, wanted - ran) / std::max(wanted, 1.0);
  }
};

// A thread that hardly slept did the work itself. Otherwise others did, or nobody.
bool did_the_work(const std::optional<CpuUse>& thread, std::uint64_t window_ns) {
  return thread && Shares{*thread, window_ns}.slept() < slight_wait;
}

PauseVerdict verdict_on(const SlowPause& pause, const PauseEvidence& evidence, const CpuUse& use) {
  const auto share_of = [&evidence](std::optional<std::uint64_t> nanoseconds) {
    return static_cast<double>(nanoseconds.value_or(0)) / static_cast<double>(evidence.window_ns);
  };
  const Shares all{use, evidence.window_ns};
  const bool is_own_work = did_the_work(evidence.thread, evidence.window_ns);
  const Shares doer = is_own_work ? Shares{evidence.thread.value_or(use), evidence.window_ns} : all;
  // Threads that go on during the pause may wait for a CPU without making it any longer.
  const double starved = std::min(all.starved(evidence.allowed_cpus),
                                  doer.starved(is_own_work ? 1 : evidence.allowed_cpus));
  const double throttled = share_of(evidence.throttled_ns);

  // Some kernels take a throttled thread off the run queue, and it then seems to sleep.
  const double lacked = std::max(starved, 1 - doer.ran);
  if (lacked >= slight_wait && throttled >= std::max(slight_wait, lacked * most_of_it))
    return PauseVerdict::throttled;
  if (throttled >= slight_wait) return PauseVerdict::unknown;
  // Threads that queue behind each other add up so much waiting that it hides the time in which all
  // slept. That time is put down to faults only if much of their CPU time went on faults too.
  const double most_sleep =
      std::min(std::max(0.0, 1 - doer.ran),
               evidence.thread ? Shares{*evidence.thread, evidence.window_ns}.slept() : 1);
  const double most_paged = doer.paged(most_sleep);
  const double paged =
      doer.worked_on_faults() >= slight_wait * doer.ran ? most_paged : doer.paged(doer.slept());
  if (paged >= clear_wait && paged >= starved) return PauseVerdict::paging;
  // In a process that pages, it may be the kernel's reclaim that takes the CPU.
  if (starved >= clear_wait && most_paged < slight_wait) return PauseVerdict::cpu_contention;
  if (starved >= slight_wait || most_paged >= slight_wait) return PauseVerdict::unknown;
  if (share_of(pause.to_safepoint_ns) >= most_of_it) return PauseVerdict::safepoint;
  return all.ran >= most_of_it && share_of(pause.to_safepoint_ns) < 1 - most_of_it
             ? PauseVerdict::work
             : PauseVerdict::unknown;
}

}  // namespace

void judge(SlowPause& pause, const PauseEvidence& evidence) {
  pause.verdict = PauseVerdict::unknown;
  // What happened after the pause would pass for its cause.
  if (evidence.window_ns == 0 || static_cast<double>(evidence.window_ns) >
                                     longest_window * static_cast<double>(pause.duration_ns))
    return;
  if (evidence.throttled_ns) pause.throttled = *evidence.throttled_ns != 0;
  const std::optional<CpuUse> use =
      evidence.process || !did_the_work(evidence.thread, evidence.window_ns) ? evidence.process
                                                                             : evidence.thread;
  if (!use) return;
  pause.cpu_ns = use->cpu_ns;
  pause.run_queue_ns = use->run_queue_ns;
  pause.major_faults = use->major_faults;
  pause.verdict = verdict_on(pause, evidence, *use);
}

}  // namespace hookline
