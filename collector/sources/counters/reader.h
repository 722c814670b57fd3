// What a runtime's folder supplies so that its own counters can be read.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/events.h"
#include "model/notice.h"
#include "processes/proc_text.h"

namespace hookline {

// One reading. Its counts and times are those since the runtime started. Each reading of a process
// has the same totals in the same order, and its texts are constants of the collector.
struct CounterValues {
  struct Total {
    EventKind event;
    std::string_view collector;  // or empty
    std::uint64_t count;
    std::optional<std::uint64_t> nanoseconds{};
  };
  struct Level {
    std::string_view gauge;
    std::string_view pool;  // empty for the whole
    std::int64_t value;
  };

  std::vector<Total> totals;
  std::vector<Level> levels;  // those that are known now
  std::optional<std::uint64_t> stopped_ns;
  // Whether it is stopped now, in a pause whose time is not yet in the figures.
  bool is_in_pause = false;
  bool may_be_in_pause = false;  // the counters show none, and nothing else could be asked
  bool is_collecting = false;
  bool may_be_exiting = false;  // the pause in which a runtime exits never ends, and is no loss
};

// What holds for all readings. A later reading may bring a further limit to light.
struct CounterFacts {
  std::string version{};                          // the process's text
  std::optional<std::int64_t> started_unix_ms{};  // when the runtime had finished starting
  std::vector<Notice> limits{};                   // of this runtime's counters; without a PID
};

// The counters of one runtime in one process. They are the process's memory, and so untrusted.
class CounterReader {
 public:
  CounterReader() = default;
  CounterReader(const CounterReader&) = delete;
  CounterReader& operator=(const CounterReader&) = delete;
  virtual ~CounterReader() = default;

  // Tries to find them, until it has. A `thorough` try may take a few milliseconds. Returns nothing
  // on success, and otherwise the likely cause with what to do about it.
  virtual std::optional<std::string> open(int thread, bool thorough) = 0;
  // Returns false if the runtime has not finished starting, or its memory is gone. Throws Error if
  // the counters are damaged.
  virtual bool read(CounterValues& values) = 0;
  // After a reading.
  [[nodiscard]] virtual const CounterFacts& facts() const = 0;
  // Why what happens between the last reading and the exit is lost, and what to do. Empty if the
  // counters can still be read after the exit.
  [[nodiscard]] virtual std::string_view why_end_is_lost() const = 0;
};

struct CounterRuntime {
  std::string_view name;
  // Whether that file of code is the runtime. It is asked of every file at every scan.
  bool (*is_its_file)(const Mapping& file);
  std::unique_ptr<CounterReader> (*make_reader)(const Mapping& file);
};

}  // namespace hookline
