#include "sources/lane/ticker.h"

#include <pthread.h>

#include <algorithm>
#include <functional>

namespace hookline {

std::uint64_t LaneTime::now() const {
  return ns_per_cycle != 0 ? hookline_lane_read_cycles()
                           : nanoseconds_at(Clock::now()) + static_cast<std::uint64_t>(offset_ns);
}

Nanoseconds LaneTime::between(std::uint64_t from, std::uint64_t until) const {
  const double scale = ns_per_cycle != 0 ? static_cast<double>(ns_per_cycle) * 0x1p-32 : 1;
  const double nanoseconds = static_cast<double>(until - std::min(from, until)) * scale;
  return Nanoseconds{static_cast<std::int64_t>(std::min(nanoseconds, 0x1p60))};
}

TickedLane::TickedLane(std::shared_ptr<hookline_lane_header> header, LaneTime time)
    : header_{std::move(header)}, time_{time} {
  tick();
  was_idle_ = longest_stall_.exchange({}) > std::chrono::milliseconds{250};
}

void TickedLane::log_stall(std::uint64_t tick, std::uint64_t until) {
  hookline_lane_stall& stall =
      header_->stalls[__atomic_fetch_add(&header_->stall_count, 1, __ATOMIC_RELAXED) %
                      HOOKLINE_LANE_STALLS];
  __atomic_store_n(&stall.until, until, __ATOMIC_RELAXED);
  __atomic_store_n(&stall.tick, tick, __ATOMIC_RELEASE);
}

// A stall is logged before the tick changes. The thread may also be held up between the two, so it
// looks again afterwards.
void TickedLane::tick() {
  constexpr Nanoseconds late{HOOKLINE_LANE_LATE_NS};
  const std::uint64_t old = __atomic_load_n(&header_->tick, __ATOMIC_RELAXED);
  const std::uint64_t before = time_.now();
  if (time_.between(old, before) > late) log_stall(old, before);
  __atomic_store_n(&header_->tick, before, __ATOMIC_SEQ_CST);
  const std::uint64_t after = time_.now();
  if (time_.between(before, after) > late / 8) log_stall(old, after);
  longest_stall_ = std::max(longest_stall_.load(), time_.between(old, after));
}

std::shared_ptr<const TickedLane> Ticker::add(std::shared_ptr<hookline_lane_header> header,
                                              LaneTime time) {
  auto lane = std::make_shared<TickedLane>(std::move(header), time);
  if (!thread_.joinable()) {
    thread_ = std::jthread{std::bind_front(&Ticker::run, this)};
    // Where that is allowed, it keeps the ticks on time on a busy machine.
    const sched_param lowest{.sched_priority = 1};
    pthread_setschedparam(thread_.native_handle(), SCHED_FIFO, &lowest);
  }
  const std::scoped_lock lock{mutex_};
  lanes_.push_back(lane);
  changed_.notify_one();
  return lane;
}

void Ticker::run(const std::stop_token& stop) {
  std::unique_lock lock{mutex_};
  while (changed_.wait(lock, stop, [this] { return !lanes_.empty(); }) && !stop.stop_requested()) {
    std::erase_if(lanes_, [](const std::weak_ptr<TickedLane>& weak) {
      const std::shared_ptr<TickedLane> lane = weak.lock();
      if (lane) lane->tick();
      return !lane;
    });
    lock.unlock();
    std::this_thread::sleep_for(Nanoseconds{HOOKLINE_LANE_TICK_NS});
    lock.lock();
  }
}

}  // namespace hookline
