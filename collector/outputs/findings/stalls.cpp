// What holds a program up although its runtime has not paused it.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "model/figures.h"
#include "outputs/findings/parts.h"

namespace hookline {
namespace {

constexpr std::uint64_t notable_stall_ns = 100'000'000;
constexpr double notable_waiting_share = 0.25;
constexpr std::uint64_t least_throttled_periods = 5;
constexpr std::uint64_t one_period_in = 10;

std::optional<size_t> row_with_longest(const ProcessReport& process, EventKind kind) {
  return heaviest_row(process, [kind](const Row& row) {
    return row.kind() == kind && row.durations ? std::max<std::uint64_t>(row.durations->max_ns, 1)
                                               : 0;
  });
}

std::optional<Finding> find_cpu_limit(const ProcessReport& process) {
  const CpuPeriods periods = process.cpu_periods.value_or(CpuPeriods{});
  if (periods.throttled < least_throttled_periods ||
      periods.throttled < periods.all / one_period_in)
    return std::nullopt;
  return Finding{"cpu_limit",
                 fmt::format("Its cgroup reached its CPU limit in {} of {} periods. Each time, all "
                             "its threads stood still until the next period.",
                             with_commas(periods.throttled), with_commas(periods.all)),
                 "Raise or remove that limit, or use less CPU at once.",
                 static_cast<double>(periods.throttled)};
}

std::optional<Finding> find_allocation_stalls(const ProcessReport& process) {
  constexpr std::string_view cause = "Allocation Stall";
  const std::uint64_t collections = count_caused_by(process, cause);
  if (collections == 0) return std::nullopt;
  return Finding{
      .code = "allocation_stall",
      .text = fmt::format("Threads had to wait for memory during {} of its collections. The "
                          "collector fell behind, and such a wait is in no pause.",
                          with_commas(collections)),
      .advice = "Give it a larger heap, or more threads with -XX:ConcGCThreads.",
      .gravity = static_cast<double>(collections),
      .row = row_caused_by(process, cause)};
}

std::optional<Finding> find_lock_waits(const ProcessReport& process) {
  Row waits = event_total(process.rows, name_of(EventKind::lock_wait)).value_or(Row{});
  const Durations times = waits.durations.value_or(Durations{});
  if (times.max_ns < notable_stall_ns &&
      (times.total_ns < notable_stall_ns ||
       times.total_seconds() < notable_waiting_share * process.seconds))
    return std::nullopt;
  const bool is_python = process.runtime == "cpython";
  std::string text = fmt::format("Its threads waited {} in all for {}, and up to {} at a time.",
                                 format_seconds(times.total_seconds()),
                                 is_python ? "the interpreter's lock" : "locks",
                                 format_seconds(times.max_seconds()));
  std::string advice = is_python
                           ? "Watch it again with --stacks, which names the code that holds it."
                           : "Look for a lock that is held during slow work.";
  consolidate(waits.holders);
  if (!waits.holders.empty() && !waits.holders.front().frames.empty()) {
    text += fmt::format(" It was held most by {}.",
                        quote_in_finding(waits.holders.front().frames.front()));
    advice = "Move that work to another process.";
  }
  return Finding{.code = "lock_wait",
                 .text = std::move(text),
                 .advice = std::move(advice),
                 .gravity = times.total_seconds(),
                 .row = row_with_longest(process, EventKind::lock_wait)};
}

std::optional<Finding> find_loop_stalls(const ProcessReport& process) {
  const Durations times = event_total(process.rows, name_of(EventKind::loop_stall))
                              .value_or(Row{})
                              .durations.value_or(Durations{});
  if (times.max_ns < notable_stall_ns) return std::nullopt;
  return Finding{
      .code = "loop_stall",
      .text = fmt::format("One turn of its event loop took {}, in which it answered nobody.",
                          format_seconds(times.max_seconds())),
      .advice =
          "Find the synchronous work with node --cpu-prof, and split it up or move it to a "
          "worker.",
      .gravity = times.max_seconds(),
      .row = row_with_longest(process, EventKind::loop_stall)};
}

}  // namespace

void find_stalls(const ProcessReport& process, std::vector<Finding>& findings) {
  for (const auto find :
       {find_cpu_limit, find_allocation_stalls, find_lock_waits, find_loop_stalls}) {
    if (std::optional<Finding> finding = find(process)) findings.push_back(std::move(*finding));
  }
}

}  // namespace hookline
