// One finding for each verdict that matters, told through the longest pause that has it, or
// through its totals if none of its pauses is listed.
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

// `longest_ns` may be too low.
bool matters(const ProcessReport& process, PauseVerdict verdict, std::uint64_t longest_ns) {
  const SlowPauses& pauses = process.slow_pauses;
  const std::uint64_t total_ns = pauses.total_of(verdict).total_ns;
  if (total_ns >= notable_total_ns && in_seconds(total_ns) >= notable_share * process.seconds)
    return true;
  if (verdict == PauseVerdict::unknown)
    return longest_ns >= notable_work_ns && !pauses.longest.empty() &&
           pauses.longest.front().verdict == verdict;
  return longest_ns >= (verdict == PauseVerdict::work ? notable_work_ns : notable_wait_ns);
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

Finding describe_pause(const ProcessReport& process, size_t place) {
  const SlowPause& pause = process.slow_pauses.longest[place];
  std::string text =
      fmt::format("{} pause, {}, {}{}", place == 0 ? "The longest" : "Another",
                  time_of(pause.duration_ns), what_happened(pause), whose_it_was(pause));
  if (const VerdictTotal& total = process.slow_pauses.total_of(pause.verdict); total.count > 1) {
    text += fmt::format(" {} pauses had this verdict, and took {} in all.",
                        with_commas(total.count), time_of(total.total_ns));
  }
  return {.code = words_of(pause.verdict).name,
          .text = std::move(text),
          .advice = std::string{advice_on(process.runtime, pause)},
          .gravity = in_seconds(pause.duration_ns),
          .pause = place};
}

Finding describe_total(const ProcessReport& process, const VerdictWords& words) {
  const VerdictTotal& total = process.slow_pauses.total_of(words.verdict);
  return {.code = words.name,
          .text = fmt::format("{} shorter pause{} took {} in all. The time went on {}.",
                              with_commas(total.count), total.count == 1 ? "" : "s",
                              time_of(total.total_ns), words.meaning),
          .advice = std::string{words.verdict == PauseVerdict::unknown
                                    ? "Check the host's load and swapping."
                                    : advice_on(process.runtime, {.verdict = words.verdict})},
          .gravity = in_seconds(total.total_ns)};
}

}  // namespace

void find_in_pauses(const ProcessReport& process, std::vector<Finding>& findings) {
  const std::vector<SlowPause>& pauses = process.slow_pauses.longest;
  const auto first_with = [&pauses](PauseVerdict verdict) {
    return static_cast<size_t>(std::ranges::find(pauses, verdict, &SlowPause::verdict) -
                               pauses.begin());
  };
  for (size_t at = 0; at < pauses.size(); ++at) {
    const SlowPause& pause = pauses[at];
    if (first_with(pause.verdict) == at && matters(process, pause.verdict, pause.duration_ns))
      findings.push_back(describe_pause(process, at));
  }
  // Some pause of a verdict is as long as their mean.
  for (const VerdictWords& words : pause_verdicts) {
    const VerdictTotal& total = process.slow_pauses.total_of(words.verdict);
    if (total.count != 0 && first_with(words.verdict) == pauses.size() &&
        matters(process, words.verdict, total.total_ns / total.count))
      findings.push_back(describe_total(process, words));
  }
}

}  // namespace hookline
