// Follows a lane's ring of slow calls, for --follow and --trace.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "sources/lane/lane_file.h"
#include "sources/lane/thread_filters.h"
#include "sources/lane/ticker.h"
#include "sources/uprobe/stream/stream.h"

namespace hookline {

struct SlowCalls {
  std::vector<DirectEvent> calls{};
  std::uint64_t lost = 0;  // overwritten before they were read, since `lost_since`
  Clock::time_point lost_since{};
};

class SlowCallReader {
 public:
  // It starts with the next call. The file must outlive it.
  SlowCallReader(const LaneFile& file, LaneTime time, int pid);

  [[nodiscard]] bool has_news() const { return file_.calls_streamed() != taken_; }
  void skip_all() { taken_ = file_.calls_streamed(); }

  // A call that its thread has not finished writing is waited for, unless this `is_last`.
  SlowCalls take(bool is_last);

 private:
  struct Thread {
    int number;
    std::string name;
  };

  DirectEvent event_for(const hookline_lane_slow_call& call, ThreadFilters& numbers);
  const Thread& thread_of(std::uint32_t own_number, ThreadFilters& numbers);

  const LaneFile& file_;
  LaneTime time_;
  int pid_;
  std::string process_name_;
  std::uint64_t taken_;
  Clock::time_point last_progress_ = Clock::now();
  std::optional<Clock::time_point> waiting_since_;  // for the next call's writer
  std::map<std::uint32_t, Thread> threads_;         // by the number that each has for itself
  Clock::time_point threads_read_{};
};

}  // namespace hookline
