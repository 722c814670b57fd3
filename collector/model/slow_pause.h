// The pauses that were long enough to notice, and why each took that long.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/events.h"
#include "model/stacks.h"

namespace hookline {

inline constexpr std::uint64_t slow_pause_ns = 20'000'000;

enum class PauseVerdict : std::uint8_t {
  work,
  safepoint,
  throttled,
  cpu_contention,
  paging,
  unknown
};

struct VerdictWords {
  PauseVerdict verdict;
  std::string_view name;
  std::string_view meaning;  // continues "the time went on ..."
};

// In the order of the enumeration.
inline constexpr std::array<VerdictWords, 6> pause_verdicts{{
    {PauseVerdict::work, "work", "the runtime's own work"},
    {PauseVerdict::safepoint, "safepoint", "waiting for a thread to reach the safepoint"},
    {PauseVerdict::throttled, "throttled", "waiting at a cgroup's CPU limit"},
    {PauseVerdict::cpu_contention, "cpu_contention", "waiting for a CPU that other processes held"},
    {PauseVerdict::paging, "paging", "reading memory back from swap or from disk"},
    {PauseVerdict::unknown, "unknown", "something that the evidence does not show"},
}};

constexpr const VerdictWords& words_of(PauseVerdict verdict) {
  return pause_verdicts.at(static_cast<size_t>(verdict));
}

// A name from a later hookline gives `unknown`.
PauseVerdict verdict_named(std::string_view name);

// The evidence is of all threads of the process, between the two ends of the pause. Whatever was
// not measured is absent.
struct SlowPause {
  EventKind event = EventKind::gc_pause;
  std::uint64_t at_ns = 0;  // of its begin, since the report's start
  std::uint64_t duration_ns = 0;
  std::string cause{};  // the collection's cause or the VM operation, if known. It is untrusted
  PauseVerdict verdict = PauseVerdict::unknown;
  std::optional<std::uint64_t> to_safepoint_ns{};
  std::optional<std::uint64_t> cpu_ns{};
  std::optional<std::uint64_t> run_queue_ns{};
  std::optional<std::uint64_t> major_faults{};
  std::optional<bool> throttled{};
  Frames stack{};

  bool operator==(const SlowPause&) const = default;
};

struct VerdictTotal {
  std::uint64_t count = 0;
  std::uint64_t total_ns = 0;

  void add(const VerdictTotal& other);
  bool operator==(const VerdictTotal&) const = default;
};

// The slow pauses of one process.
struct SlowPauses {
  static constexpr size_t max_listed = 20;

  std::vector<SlowPause> longest{};                          // the longest first
  std::array<VerdictTotal, pause_verdicts.size()> totals{};  // of all, listed or not
  bool are_judged = false;  // its pauses were timed one by one, so a total of zero is a result

  void add(const SlowPause& pause);
  void add(const SlowPauses& other);
  [[nodiscard]] VerdictTotal& total_of(PauseVerdict verdict) {
    return totals.at(static_cast<size_t>(verdict));
  }
  [[nodiscard]] const VerdictTotal& total_of(PauseVerdict verdict) const {
    return totals.at(static_cast<size_t>(verdict));
  }
  [[nodiscard]] VerdictTotal total() const;
  bool operator==(const SlowPauses&) const = default;

 private:
  void list(const SlowPause& pause);
};

}  // namespace hookline
