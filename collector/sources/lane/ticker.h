// Stores the time in the lanes every 2 ms, by which a call that is not timed notices that it was
// slow. runtime/lane/durations.h has the process's side.
//
// It has a thread of its own, because the session's is sometimes busy for longer. That thread can
// be late too, and a short call that saw a late tick change would pass for a long one. So each late
// tick is logged in the lane as a stall.
#pragma once

#include <hookline/lane_layout.h>

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/time.h"

namespace hookline {

// The clock of one lane, as the collector reads it.
struct LaneTime {
  std::uint64_t ns_per_cycle = 0;  // as in hookline_lane_clock
  std::int64_t offset_ns = 0;      // of the process's time namespace from the collector's

  [[nodiscard]] std::uint64_t now() const;
  // 0 if the readings are the wrong way round.
  [[nodiscard]] Nanoseconds between(std::uint64_t from, std::uint64_t until) const;
};

// A lane gets ticks for as long as this lives.
class TickedLane {
 public:
  TickedLane(std::shared_ptr<hookline_lane_header> header, LaneTime time);

  void tick();

  // Whether no other collector was giving it ticks when this one began to.
  [[nodiscard]] bool was_idle() const { return was_idle_; }

  // The longest time for which the tick has stood still.
  [[nodiscard]] Nanoseconds longest_stall() const { return longest_stall_; }

 private:
  void log_stall(std::uint64_t tick, std::uint64_t until);

  std::shared_ptr<hookline_lane_header> header_;
  LaneTime time_;
  bool was_idle_ = false;
  std::atomic<Nanoseconds> longest_stall_{};
};

class Ticker {
 public:
  // The lane has its first tick when this returns.
  std::shared_ptr<const TickedLane> add(std::shared_ptr<hookline_lane_header> header,
                                        LaneTime time);

  void stop() { thread_ = {}; }

 private:
  void run(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<std::weak_ptr<TickedLane>> lanes_;
  std::jthread thread_;
};

}  // namespace hookline
