// Finds and polls the counters of one process.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "processes/tracker.h"
#include "sources/counters/counter_tally.h"
#include "sources/source.h"

namespace hookline {

// All that the polls of a process have shown.
struct PolledFigures {
  bool has_reading = false;
  CounterTally tally;
  LevelHistory heap_after_gc;
  CounterValues latest;
  CounterFacts facts;
  std::optional<Period> open_pause;  // from the first poll that found it to the last
  bool was_busy_and_silent = false;  // it used the processor, and no pause is known to have ended
  std::string damage;
  std::string_view why_end_was_lost;
  bool awaits_probes = false;  // a file of the process may still get some
};

class PolledProcess {
 public:
  PolledProcess(Tracker& tracker, Process& process, const CounterRuntime& runtime)
      : tracker_{tracker}, process_{process}, runtime_{runtime} {}

  // A scan has found the runtime's file.
  void on_scan(const Mapping& file, const Scan& scan);
  // A starting runtime makes its counters a moment after its file is mapped.
  [[nodiscard]] Clock::time_point next_search() const { return next_search_; }
  void search_if_due();
  // Returns whether the counters could be read.
  bool poll();
  // Leaves out what has been counted so far.
  void restart();
  // Polls for the last time. The runtime is gone, or the watch is over.
  void close();

  [[nodiscard]] const PolledFigures& figures() const { return figures_; }

 private:
  void search(bool thorough);

  void take_first_reading();
  void note_heap();
  void note_pause(std::optional<std::uint64_t> stopped_before);
  [[nodiscard]] bool began_unwatched() const;
  void tell_why_not();

  Tracker& tracker_;
  Process& process_;
  const CounterRuntime& runtime_;
  PolledFigures figures_;

  // These are of the runtime that is mapped now.
  std::unique_ptr<CounterReader> reader_;
  std::uint64_t address_ = 0;  // of its code
  Clock::time_point found_at_;
  Clock::time_point next_search_ = Clock::time_point::max();
  std::optional<std::string> why_not_open_;
  bool was_there_at_start_ = false;
  bool has_been_read_ = false;
  std::optional<std::int64_t> last_heap_;
  Clock::time_point restarted_at_;
  std::optional<Nanoseconds> cpu_time_at_restart_;
};

}  // namespace hookline
