// One finding for each verdict that matters, told through the longest pause that has it.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "model/collections.h"
#include "outputs/findings/parts.h"

namespace hookline {
namespace {

// A healthy runtime has some pauses of a few tens of milliseconds.
constexpr std::uint64_t notable_work_ns = 100'000'000;
constexpr std::uint64_t notable_wait_ns = 50'000'000;
constexpr std::uint64_t notable_total_ns = 250'000'000;
constexpr double notable_share = 0.05;

std::string time_of(std::optional<std::uint64_t> nanoseconds) {
  return format_seconds(in_seconds(nanoseconds.value_or(0)));
}

bool matters(const ProcessReport& process, const SlowPause& longest) {
  const bool is_wait =
      longest.verdict != PauseVerdict::work && longest.verdict != PauseVerdict::unknown;
  const std::uint64_t total_ns = process.slow_pauses.total_of(longest.verdict).total_ns;
  return longest.duration_ns >= (is_wait ? notable_wait_ns : notable_work_ns) ||
         (total_ns >= notable_total_ns && in_seconds(total_ns) >= notable_share * process.seconds);
}

// It continues "The pause ...".
std::string what_happened(const SlowPause& pause) {
  const std::string on_cpu =
      pause.cpu_ns ? fmt::format(" Its threads ran for {}.", time_of(pause.cpu_ns)) : "";
  switch (pause.verdict) {
    case PauseVerdict::work: return "was the runtime's own work." + on_cpu;
    case PauseVerdict::safepoint:
      return fmt::format("spent {} waiting for a thread to reach the safepoint.",
                         pause.to_safepoint_ns ? time_of(pause.to_safepoint_ns) : "most of that");
    case PauseVerdict::throttled: return "was throttled by a cgroup's CPU limit." + on_cpu;
    case PauseVerdict::cpu_contention:
      return "was slowed by other processes taking the CPU." +
             (pause.cpu_ns && pause.run_queue_ns
                  ? fmt::format(" Its threads ran for {}, and waited {} for a CPU.",
                                time_of(pause.cpu_ns), time_of(pause.run_queue_ns))
                  : "");
    case PauseVerdict::paging:
      return pause.major_faults
                 ? fmt::format("was slowed by paging: {} pages had to be read back in.",
                               with_commas(*pause.major_faults))
                 : "was slowed by paging.";
    default: return "has no cause that the evidence shows." + on_cpu;
  }
}

std::string whose_it_was(const SlowPause& pause) {
  std::string text;
  if (!pause.cause.empty()) {
    text = fmt::format(" It was {}: {}.",
                       pause.event == EventKind::gc_pause ? "for GC" : "not for GC, but for",
                       quote_in_finding(pause.cause));
  }
  if (!pause.stack.empty())
    text += fmt::format(" Its thread was in {}.", quote_in_finding(pause.stack.front()));
  return text;
}

std::string_view advice_on_work(std::string_view runtime, const SlowPause& pause) {
  if (pause.event == EventKind::vm_pause)
    return "Find what asks for this operation, such as a profiler or a monitoring agent.";
  if (is_explicit_cause(pause.cause)) return "Remove that call, or move it off the busy path.";
  if (runtime == "hotspot")
    return "If the heap after GC is near the size of its old generation, raise -Xmx. Otherwise "
           "keep fewer live objects, or try a concurrent collector, such as -XX:+UseZGC.";
  if (runtime == "cpython")
    return "Keep fewer objects, or call gc.freeze() once the long-lived ones are loaded.";
  return "Keep fewer live objects, since the collector has to visit each one.";
}

std::string_view advice_on_safepoint(std::string_view runtime) {
  if (runtime == "hotspot")
    return "Look for a long counted loop or array copy. -XX:+SafepointTimeout with "
           "-XX:SafepointTimeoutDelay=50 names the thread, and -XX:+UseCountedLoopSafepoints lets "
           "a loop stop.";
  if (runtime == "go")
    return "Look for code that cannot be preempted, such as assembly or a large copy, and for "
           "asyncpreemptoff in GODEBUG.";
  return "Look for a thread that runs for long without checking whether it should stop.";
}

std::string_view advice_on_unknown(const SlowPause& pause) {
  if (!pause.cpu_ns)
    return "There is too little evidence on this pause. Compare its time with the host's load and "
           "swapping.";
  if (capped_sum(*pause.cpu_ns, pause.run_queue_ns.value_or(0)) >= pause.duration_ns / 2)
    return "Several causes may have had a part. Watch for longer, since other pauses may be "
           "clearer.";
  return "Its threads mostly slept. Check whether it was frozen, or blocked on a write such as "
         "that of its GC log.";
}

std::string_view advice_on(std::string_view runtime, const SlowPause& pause) {
  switch (pause.verdict) {
    case PauseVerdict::work: return advice_on_work(runtime, pause);
    case PauseVerdict::safepoint: return advice_on_safepoint(runtime);
    case PauseVerdict::throttled:
      return "Raise or remove the CPU limit of its cgroup or of a parent (limits.cpu, --cpus or "
             "CPUQuota), or give the collector fewer threads.";
    case PauseVerdict::cpu_contention:
      return "Find the busy processes with ps or pidstat, and move them away or give this one a "
             "higher CPU "
             "weight.";
    case PauseVerdict::paging:
      return "Give it more memory or a smaller heap, so that all of the heap stays resident.";
    default: return advice_on_unknown(pause);
  }
}

}  // namespace

void find_in_pauses(const ProcessReport& process, std::vector<Finding>& findings) {
  const std::vector<SlowPause>& pauses = process.slow_pauses.longest;
  for (const SlowPause& pause : pauses) {
    const bool is_longest = &pause == pauses.data();
    if (&*std::ranges::find(pauses, pause.verdict, &SlowPause::verdict) != &pause ||
        !matters(process, pause) || (pause.verdict == PauseVerdict::unknown && !is_longest))
      continue;
    std::string text =
        fmt::format("{} pause, {}, {}{}", is_longest ? "The longest" : "Another",
                    time_of(pause.duration_ns), what_happened(pause), whose_it_was(pause));
    if (const VerdictTotal& total = process.slow_pauses.total_of(pause.verdict); total.count > 1) {
      text += fmt::format(" {} pauses had this verdict, and took {} in all.",
                          with_commas(total.count), time_of(total.total_ns));
    }
    findings.push_back({.code = words_of(pause.verdict).name,
                        .text = std::move(text),
                        .advice = std::string{advice_on(process.runtime, pause)},
                        .pause = pause});
  }
}

}  // namespace hookline
