// Adds up what one runtime's counters have gained while it was watched. It makes no system call.
#pragma once

#include <optional>
#include <vector>

#include "model/snapshot.h"
#include "sources/counters/reader.h"

namespace hookline {

class CounterTally {
 public:
  // Throws Error if a counter has gone down.
  void add(const CounterValues& values);
  // The next reading is of a runtime that has started afresh.
  void on_new_runtime() { last_.clear(), last_stopped_ns_ = 0; }
  // Leaves out all that has been added.
  void restart();

  // With a row of zero for each event that has not occurred.
  [[nodiscard]] std::vector<Row> rows() const;
  [[nodiscard]] std::vector<Gauge> gauges() const;
  [[nodiscard]] std::optional<std::uint64_t> stopped_ns() const { return stopped_ns_; }

 private:
  struct Level {
    std::string_view gauge;
    std::string_view pool;
    Gauge figures;
  };

  std::vector<CounterValues::Total> last_;
  std::uint64_t last_stopped_ns_ = 0;
  std::vector<CounterValues::Total> gained_;
  std::optional<std::uint64_t> stopped_ns_;
  std::vector<Level> levels_;
};

}  // namespace hookline
