// Memory that keeps growing, a heap that is nearly full, and a kill for lack of memory.
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/text.h"
#include "base/time.h"
#include "model/collections.h"
#include "model/gauges.h"
#include "outputs/findings/growth.h"
#include "outputs/findings/parts.h"

namespace hookline {
namespace {

constexpr double mebibyte = 1 << 20;
constexpr GrowthRule heap_rule{2, 8 * mebibyte, 0.1};
constexpr GrowthRule resident_rule{5, 16 * mebibyte, 0.25};
constexpr double full_share = 0.9;
constexpr double full_share_in_node =
    0.8;  // from there, V8 aborts if collections take most of the time

double end_of_watch(const ProcessReport& process) {
  return process.since_seconds + process.seconds;
}

// Whether enough collections have reached the old objects to show that those are not garbage.
bool has_collected_old_objects(const ProcessReport& process) {
  const auto count = [&process](EventKind kind, bool only_young) {
    std::uint64_t sum = 0;
    for (const Row& row : process.rows) {
      const bool is_young =
          std::ranges::any_of(row.labels, is_young_collection, &Labels::value_type::second);
      if (row.kind() == kind && (is_young || !only_young)) sum = capped_sum(sum, row.count);
    }
    return static_cast<double>(sum);
  };
  const double all = count(EventKind::gc, false);
  const double old = all - std::max(count(EventKind::gc, true), count(EventKind::gc_cause, true));
  if (process.runtime != "hotspot") return old >= 2;
  // Before JDK 20, a cycle of G1's marking shows only as two pauses that are in no collection.
  const double cycles = std::max(0.0, count(EventKind::gc_pause, false) - all) / 2;
  // Those for metadata come while a JVM starts, and say nothing of what it keeps later.
  return old + cycles - static_cast<double>(count_caused_by(process, "Metadata GC Threshold")) >= 3;
}

std::optional<std::int64_t> last_of(const ProcessReport& process, std::string_view gauge_name) {
  const Gauge* gauge = find_whole(process.gauges, gauge_name);
  return gauge != nullptr && gauge->last > 0 ? std::optional{gauge->last} : std::nullopt;
}

bool reaches(std::int64_t level, double share, std::optional<std::int64_t> limit) {
  return limit && static_cast<double>(level) >= share * static_cast<double>(*limit);
}

std::string describe_cgroup_limit(const ProcessReport& process) {
  const auto limit = process.memory.cgroup_limit_bytes;
  return limit ? fmt::format(" Its cgroup allows {}.", format_bytes(*limit)) : "";
}

std::string_view way_to_see_objects(std::string_view runtime) {
  if (runtime == "hotspot") return "two outputs of jcmd PID GC.class_histogram";
  if (runtime == "cpython") return "two snapshots of tracemalloc";
  if (runtime == "ruby") return "two outputs of ObjectSpace.dump_all";
  if (runtime == "php") return "the values of memory_get_usage() between requests";
  if (runtime == "go") return "two heap profiles, with go tool pprof -base";
  if (runtime == "node") return "two heap snapshots, from --heapsnapshot-signal";
  return runtime == "dotnet" ? "two dumps of dotnet-gcdump" : "two heap dumps";
}

std::string advice_on_growth(const ProcessReport& process) {
  return fmt::format("To see what is kept, compare {}.", way_to_see_objects(process.runtime));
}

Finding describe_kill(const ProcessReport& process) {
  const MemoryUse& memory = process.memory;
  std::string text = fmt::format("The kernel killed it for lack of memory, at {}.",
                                 format_seconds(end_of_watch(process)));
  if (memory.resident_bytes)
    text += fmt::format(" It had up to {} resident, shared files included.",
                        format_bytes(*memory.resident_bytes));
  if (const auto heap = last_of(process, heap_after_gc_bytes))
    text += fmt::format(" Its last heap after GC was {}.", format_bytes(*heap));
  text += describe_cgroup_limit(process);
  const auto heap_limit = last_of(process, heap_limit_bytes);
  return {"killed_for_memory", std::move(text),
          heap_limit && reaches(*heap_limit, full_share, memory.cgroup_limit_bytes)
              ? fmt::format("Its heap may grow to {}, which leaves no room for the rest. Lower "
                            "that, or raise the cgroup's limit.",
                            format_bytes(*heap_limit))
              : "Allow it more memory, or find what grows. " + advice_on_growth(process),
          static_cast<double>(memory.resident_bytes.value_or(0))};
}

std::optional<Finding> find_heap_trouble(const ProcessReport& process) {
  const std::span<const LevelSlice> slices = process.memory.heap_after_gc.slices;
  if (slices.empty()) return std::nullopt;
  const auto limit = last_of(process, heap_limit_bytes);
  const std::string of_limit = limit ? " of " + format_bytes(*limit) : "";
  const std::int64_t last = slices.back().low;
  const auto growth = find_growth(slices, end_of_watch(process), heap_rule);
  if (growth && (has_collected_old_objects(process) || process.memory.was_killed)) {
    return Finding{"heap_growth",
                   fmt::format("The heap after GC grew from {} to {}{} in {}, and was still "
                               "growing.{}",
                               format_bytes(growth->from), format_bytes(last), of_limit,
                               format_seconds(growth->seconds), describe_cgroup_limit(process)),
                   advice_on_growth(process), static_cast<double>(last - growth->from)};
  }
  constexpr size_t readings_to_be_sure = 3;
  const double share = process.runtime == "node" ? full_share_in_node : full_share;
  if (slices.size() < readings_to_be_sure ||
      !reaches(floor_of(slices.last(readings_to_be_sure)), share, limit))
    return std::nullopt;
  const std::int64_t lowest = floor_of(slices);
  return Finding{"heap_full",
                 reaches(lowest, share, limit)
                     ? fmt::format("The heap is nearly full: collections leave {}{} in use.",
                                   format_bytes(last), of_limit)
                     : fmt::format("The heap after GC grew from {} to {}{}, so it is nearly full.",
                                   format_bytes(lowest), format_bytes(last), of_limit),
                 "Raise the heap's limit, unless it leaks. " + advice_on_growth(process),
                 static_cast<double>(last) / static_cast<double>(limit.value_or(1))};
}

// Python and PHP have no heap gauge, and Ruby's lacks the contents of strings and arrays.
bool is_judged_by_resident_memory(const ProcessReport& process) {
  return process.runtime == "cpython" || process.runtime == "php" || process.runtime == "ruby";
}

std::optional<Finding> find_resident_growth(const ProcessReport& process) {
  if (!is_judged_by_resident_memory(process)) return std::nullopt;
  const double end = end_of_watch(process);
  const auto growth =
      find_growth(without_exit(process.memory.resident.slices, end), end, resident_rule);
  if (!growth) return std::nullopt;
  return Finding{"memory_growth",
                 fmt::format("Its resident memory grew from {} to {} in {}, and was still "
                             "growing.{}",
                             format_bytes(growth->from), format_bytes(growth->to),
                             format_seconds(growth->seconds), describe_cgroup_limit(process)),
                 advice_on_growth(process), static_cast<double>(growth->to - growth->from)};
}

}  // namespace

void find_in_memory(const ProcessReport& process, std::vector<Finding>& findings) {
  if (process.memory.was_killed) findings.push_back(describe_kill(process));
  std::optional<Finding> finding = find_heap_trouble(process);
  if (!finding) finding = find_resident_growth(process);
  if (finding) findings.push_back(std::move(*finding));
}

bool is_growth_judged(const ProcessReport& process) {
  const double end = end_of_watch(process);
  return is_judged_by_resident_memory(process)
             ? can_show_growth(without_exit(process.memory.resident.slices, end), end,
                               resident_rule)
             : can_show_growth(process.memory.heap_after_gc.slices, end, heap_rule);
}

std::string describe_doubtful_growth(const ProcessReport& process) {
  const auto growth =
      find_growth(process.memory.heap_after_gc.slices, end_of_watch(process), heap_rule);
  if (!growth || find_heap_trouble(process)) return "";
  return fmt::format(
      "The heap after GC grew from {} to {}. That may be a leak, or old garbage that no collection "
      "has reached yet. To tell, {}.",
      format_bytes(growth->from), format_bytes(growth->to),
      process.runtime == "hotspot"
          ? "see whether it comes down after jcmd PID GC.run, which pauses the JVM"
          : "watch for longer");
}

}  // namespace hookline
