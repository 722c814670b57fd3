// Turns a session's observations into frames: who is there, and what each has been doing.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "model/observation.h"
#include "model/wholeness.h"
#include "outputs/top/history.h"

namespace hookline::top {

// One runtime of one process.
struct Process {
  std::uint64_t serial = 0;
  std::shared_ptr<const ProcessReport> report{};
  std::shared_ptr<const ProcessReport> earlier_report{};  // an interval before, if there was one
  std::vector<Notice> notices{};
  History history{};
  bool has_ended = false;
  bool has_probes = false;
  bool watches_pauses = false;
  bool watches_loads = false;
  Wholeness wholeness{};
  std::optional<SlowPause> latest_slow_pause{};

  // From the end of that pause to the process's last reading.
  [[nodiscard]] double seconds_since_slow_pause() const;
};

// It never changes, so another thread can draw it.
struct Frame {
  double seconds = 0;  // since the watch began
  std::string time_of_day{};
  std::uint64_t number = 0;  // 0 comes before the first interval, and has no figures
  unsigned watch = 0;        // a new one begins after each stop, with new serial numbers
  bool is_last = false;      // every process has ended, and no other can come
  std::vector<std::shared_ptr<const Process>> processes{};
  std::uint64_t ended = 0;  // these two include the processes that are no longer shown
  Losses lost{};
  std::vector<Notice> notices{};  // about no single process

  [[nodiscard]] Wholeness wholeness() const;
};

struct BoardSettings {
  double interval = 1;
  double longest_window = 60;
  double linger = 10;
};

class Board {
 public:
  static constexpr size_t max_ended = 50;
  static constexpr size_t max_rows_of_ended = 50'000;

  explicit Board(BoardSettings settings) : settings_{settings} {}

  // Times are seconds since the watch began.
  void take(Observation seen, double now);

  // Call it when every running process has been taken since the last one.
  Frame frame(double now);

  [[nodiscard]] size_t size() const { return entries_.size(); }

 private:
  using Key = std::pair<std::uint64_t, std::string>;

  struct Entry {
    std::shared_ptr<const Process> process;
    Phase phase = Phase::running;
    std::optional<double> end{};
    bool was_seen = true;
    bool was_shown_ended = false;
  };

  void make_room();
  std::map<Key, Entry>::iterator drop(std::map<Key, Entry>::iterator entry);

  BoardSettings settings_;
  std::map<Key, Entry> entries_;
  std::uint64_t frames_ = 0;
  std::uint64_t ended_ = 0;
  std::uint64_t missed_ = 0;  // processes that had probes, and ended before they got an entry
  Losses lost_by_dropped_;
};

}  // namespace hookline::top
