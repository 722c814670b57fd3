// What was counted, as plain values. Every output is a function of one Snapshot.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "model/events.h"
#include "model/gauge.h"
#include "model/memory_use.h"
#include "model/notice.h"
#include "model/slow_pause.h"
#include "model/timeline.h"

namespace hookline {

constexpr double in_seconds(std::uint64_t nanoseconds) {
  return static_cast<double>(nanoseconds) / 1e9;
}

// Stops at the largest number, since a saved report may hold any.
constexpr std::uint64_t capped_sum(std::uint64_t a, std::uint64_t b) {
  return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

// What a saved report states of durations whose histogram it lacks. Percentiles do not add up, so
// a sum of rows has none.
struct StatedDurations {
  std::uint64_t samples = 0;
  std::optional<std::uint64_t> p50_ns{};
  std::optional<std::uint64_t> p99_ns{};
};

// Spans that were still open when their process exited, such as a `main` that calls exit. They have
// no end and so no duration, but nothing of them went unseen.
struct OpenAtExit {
  std::uint64_t count = 0;
  std::uint64_t max_ns = 0;  // none had been open for longer

  void add(const OpenAtExit& other);
};

struct Durations {
  std::uint64_t total_ns = 0;
  std::uint64_t max_ns = 0;
  std::map<std::uint64_t, std::uint64_t> histogram;  // count by the middle of each bucket, in ns

  // How many were timed, where each stands for several. The total and the histogram are then
  // estimates for all of them.
  std::optional<std::uint64_t> sampled{};

  std::optional<StatedDurations> stated{};  // in place of the histogram, which is then empty

  OpenAtExit open_at_exit{};

  // Spans whose time is in the total, but of which no single duration is known. With any of them
  // there is no histogram and no maximum. A polled row need not set it: see Row::only_in_total.
  std::uint64_t only_in_total = 0;

  [[nodiscard]] std::uint64_t samples() const;
  [[nodiscard]] std::uint64_t timed() const {
    return sampled ? *sampled : capped_sum(samples(), only_in_total);
  }

  // By nearest rank. Nothing without a sample, or where only other percentiles are stated.
  [[nodiscard]] std::optional<double> percentile(unsigned percent) const;

  // The same, with NaN for nothing.
  [[nodiscard]] double percentile_seconds(unsigned percent) const;
  [[nodiscard]] double total_seconds() const { return in_seconds(total_ns); }
  [[nodiscard]] double max_seconds() const { return in_seconds(max_ns); }
};

// Where a row's figures come from.
enum class RowSource : std::uint8_t {
  unknown,  // a saved report need not tell, and a sum can be of several
  uprobe,   // or the lane, if the row has `trapped`
  events,   // the runtime's own event stream
  counter   // polled: its count and any total time are exact, and no single duration is known
};

struct Row {
  std::string name;
  Labels labels{};
  std::uint64_t count = 0;
  std::optional<Durations> durations{};  // of a span
  std::map<std::string, std::int64_t> sums{};
  std::optional<std::uint64_t> self_ns{};     // of a method: without the calls that it made
  std::optional<double> observed_fraction{};  // of the time, when it is not all of it
  std::optional<std::uint64_t> trapped{};     // of the count, in a row that took the lane
  RowSource source = RowSource::uprobe;
  // Under --stacks. Their counts add up to less than the row's if some could not be taken.
  std::vector<CountedStack> stacks{};
  std::vector<CountedStack> holders{};  // of lock_wait: the code that held the lock meanwhile

  [[nodiscard]] EventKind kind() const { return kind_of(name); }
  // The count of a row that did not take the lane was trapped, all of it. Stacks are appended, and
  // equal ones are not yet joined.
  void add(const Row& other);

  // The spans whose time is known only as a total: all those of a polled row, and all the timed
  // ones of a sum that has such a row in it. If there are any, the row has no percentiles.
  [[nodiscard]] std::uint64_t only_in_total() const;
  // The spans whose time was measured, one by one or as a total.
  [[nodiscard]] std::uint64_t timed() const;

  // The share of the count that the times rest on, when it is not all of it.
  [[nodiscard]] std::optional<double> timed_fraction() const;
  [[nodiscard]] bool is_estimate() const;  // of its times
  [[nodiscard]] bool is_polled() const { return source == RowSource::counter; }
  [[nodiscard]] const char* path() const;
};

// Of some pauses that the watch cut, the part that lay inside it.
struct CutTime {
  std::uint64_t total_ns = 0;
  std::uint64_t max_ns = 0;

  void add(const CutTime& other);
  bool operator==(const CutTime&) const = default;
};

struct Losses {
  std::uint64_t ring_full = 0;
  std::uint64_t map_full = 0;
  std::uint64_t unreadable_string = 0;
  std::uint64_t unpaired = 0;
  // What the runtime's own counter shows to have happened during the watch, and the probes did not
  // see. It is known only where the counts were held against such a counter. A sum has it if any of
  // its parts does.
  std::optional<std::uint64_t> unwatched{};
  std::uint64_t cut_pauses = 0;  // of the unpaired: pauses that are in no row, of either kind
  CutTime cut_stopped{};         // of all the pauses that the watch cut, in a row or not
  CutTime cut_gc_pause{};        // of those among them that are known to be a gc_pause

  void add(const Losses& other);
  // Takes away the count of each reason, and stops at 0.
  void subtract(const Losses& other);
  [[nodiscard]] std::uint64_t total() const;
  // Whether the same was lost. An unknown count equals 0, so `lost == Losses{}` always means that
  // nothing was lost.
  bool operator==(const Losses& other) const;
};

// One of the counts that make up Losses::total(), under the name that every output gives it.
struct LossReason {
  const char* name;
  std::variant<std::uint64_t Losses::*, std::optional<std::uint64_t> Losses::*> member;

  // Nothing if it is not known.
  [[nodiscard]] std::optional<std::uint64_t> count_in(const Losses& lost) const;
  void set_in(Losses& lost, std::uint64_t count) const;
};

inline constexpr std::array<LossReason, 5> loss_reasons{{
    {"ring_full", &Losses::ring_full},
    {"map_full", &Losses::map_full},
    {"unreadable_string", &Losses::unreadable_string},
    {"unpaired", &Losses::unpaired},
    {"unwatched", &Losses::unwatched},
}};

// One method, as it was reached by one chain of callers. A path may occur more than once.
struct CallPath {
  static constexpr std::uint32_t no_caller = UINT32_MAX;

  std::uint32_t caller = no_caller;  // an earlier path
  std::uint32_t method = 0;          // in CallTree::methods
  std::uint64_t calls = 0;
  std::uint64_t self_ns = 0;
};

struct CallTree {
  // The caller of a path that was too deep, or that found no room, and is kept only in part.
  static constexpr const char* cut = "[truncated]";

  std::vector<std::string> methods;
  std::vector<CallPath> paths;
  std::uint64_t stated_cut_calls = 0;  // by a saved report that has no paths
};

// The periods of a cgroup's CPU limit in which the group ran, and those in which it used up its
// quota.
struct CpuPeriods {
  std::uint64_t all = 0;
  std::uint64_t throttled = 0;
};

struct ProcessReport {
  int pid = 0;
  std::string command;
  std::string runtime;
  std::optional<std::string> container_id{};
  double seconds = 0;       // for which it was watched
  std::vector<Row> rows{};  // those of one name stand together, the weightiest first
  Losses lost{};
  CallTree calls{};          // empty unless paths were asked for
  double since_seconds = 0;  // from the report's start to that of this watch
  std::optional<Timeline> timeline{};
  bool is_in_pause = false;     // one that is in no row until it ends, since its kind is not known
  bool has_vm_pauses = false;   // its runtime has pauses of that kind, watched or not
  std::vector<Gauge> gauges{};  // those of one name stand together, the one without labels first
  // Stopped time from the runtime's own counters, where it has no row of either kind of pause.
  std::optional<std::uint64_t> polled_stopped_ns{};
  std::uint64_t open_pause_ns = 0;  // what that lacks so far, while is_in_pause
  std::optional<std::string> runtime_version{};
  std::optional<std::string> service{};
  SlowPauses slow_pauses{};
  MemoryUse memory{};
  std::optional<CpuPeriods> cpu_periods{};  // during the watch, if it has a limit

  // Of wall time, if pauses were watched.
  [[nodiscard]] std::optional<double> gc_pause_fraction() const;
};

struct Snapshot {
  double seconds = 0;
  std::string backend;
  std::vector<ProcessReport> processes;
  std::vector<Notice> notices;
  Losses lost_by_nobody{};  // in processes that got no entry
  std::optional<std::int64_t> started_unix_ms{};
  bool adds_up_workers = false;    // the table also sums the processes that have one command
  bool is_single_process = false;  // without BPF: the command is known to have had no child
  std::vector<std::string> method_filters{};  // only the methods that match one have rows

  [[nodiscard]] Losses lost() const;
};

}  // namespace hookline
