// A source is one way of reading processes, such as probes or a runtime's own counters.
//
// It hears of each process as a ProcessListener. When a scan shows it a runtime that it can read,
// it calls Tracker::open_entry, and from then on it is asked for that entry's figures.
// session/built_in.cpp lists the sources, the best first. An event comes from the first that has
// it.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "kernel/programs.h"
#include "launch/environment.h"
#include "processes/tracker.h"
#include "sources/settings.h"

namespace hookline {

// What a session offers to its sources. It all outlives them.
struct SourceContext {
  const SessionSettings& settings;
  const SessionHooks& hooks;
  Tracker& tracker;
  Programs* programs;  // null without BPF
};

struct Period {
  Clock::time_point from;
  Clock::time_point until;
};

// One entry, while the sources add their figures to it.
struct EntryReading {
  const Entry& entry;
  Observation seen;
  // For the last reading of an entry whose watch had no gap: the time in which it was counted.
  std::optional<Period> unbroken{};
  bool has_exited = false;  // at the end of that time
  std::map<EventId, const EventRule*> probed{};

  [[nodiscard]] bool is_last() const { return seen.phase == Phase::ended; }
  // Whether a better source gives that event. One that has not occurred has a row of zero.
  [[nodiscard]] bool has(EventKind kind) const {
    return std::ranges::count(seen.report.rows, kind, &Row::kind) != 0;
  }
};

// Which entries are about to be read.
enum class Batch : std::uint8_t { running, ended, last };

// What the sources have found so far.
struct Inventory {
  std::set<std::string> offered_events;  // wanted or not
  bool has_probed_gauge = false;
  size_t links = 0;
};

// How a session's end deals with probes that the kernel is slow to remove.
enum class Leave : std::uint8_t {
  close_now,    // before a wait in which nobody governs
  dead_links,   // those of processes that have ended need not be waited for
  if_too_slow,  // none is waited for if that would take seconds
};

class Source : public ProcessListener {
 public:
  // Under `run`: before the command is forked, and before it is executed. These throw Error.
  virtual void prepare_command(Environment& /*environment*/) {}
  virtual void prepare_exec(Process& /*process*/, const Fd& /*file*/, const std::string& /*path*/) {
  }
  // After the first scans. It may wait briefly for the processes to be ready to be counted.
  virtual void settle() {}
  // Counting starts, and what has happened before is left out.
  virtual void start(Clock::time_point /*time*/) {}

  // catch_up is called when one of the descriptors is readable or the deadline has come, and
  // keep_house a few times a second.
  [[nodiscard]] virtual std::vector<int> descriptors() const { return {}; }
  [[nodiscard]] virtual Clock::time_point next_deadline() const { return Clock::time_point::max(); }
  virtual void catch_up() {}
  virtual void keep_house() {}
  // The collector is about to be stopped by a signal.
  virtual void prepare_to_stop() {}

  // Each entry of a batch gets `read` from every source, and then `explain`, which may add notices
  // that depend on all of its rows.
  virtual void begin_batch(std::span<const Entry> /*entries*/, Batch /*batch*/) {}
  virtual void read(EntryReading& reading) = 0;
  virtual void explain(EntryReading& /*reading*/) {}
  // No entry of a process that has ended so far will be read again.
  virtual void forget_ended() {}
  virtual void add_to(Inventory& /*inventory*/) const {}

  virtual void stop_counting() {}
  // After the last batch. Returns whether a helper process stays behind.
  virtual bool leave(Leave /*how*/) { return false; }
};

}  // namespace hookline
