#include "sources/lane/slow_calls.h"

#include <fmt/format.h>

#include "adapters/label_text.h"
#include "base/text.h"

namespace hookline {
namespace {

// A thread that takes longer to write one call has most likely been stopped or killed.
constexpr Nanoseconds patience_for_writer = std::chrono::milliseconds{100};
// Threads come, go and change their names.
constexpr Nanoseconds life_of_thread_names = std::chrono::seconds{1};

std::optional<std::string> read_thread_name(int pid, int thread) {
  auto name = read_start(fmt::format("/proc/{}/task/{}/comm", pid, thread), 64);
  if (name && name->ends_with('\n')) name->pop_back();
  return name;
}

}  // namespace

SlowCallReader::SlowCallReader(const LaneFile& file, LaneTime time, int pid)
    : file_{file},
      time_{time},
      pid_{pid},
      process_name_{read_thread_name(pid, pid).value_or("")},
      taken_{file.calls_streamed()} {}

// A thread that has ended is shown under its process's name.
const SlowCallReader::Thread& SlowCallReader::thread_of(std::uint32_t own_number,
                                                        ThreadFilters& numbers) {
  if (Clock::now() - threads_read_ > life_of_thread_names) {
    threads_.clear();
    threads_read_ = Clock::now();
  }
  if (const auto known = threads_.find(own_number); known != threads_.end()) return known->second;
  const int number = numbers.number_of(static_cast<int>(own_number % HL_COROUTINE_MARK));
  return threads_[own_number] = {number, read_thread_name(pid_, number).value_or(process_name_)};
}

DirectEvent SlowCallReader::event_for(const hookline_lane_slow_call& call, ThreadFilters& numbers) {
  const std::optional<std::string> name = file_.first_label_at(call.row);
  std::string method = name ? valid_utf8(name->substr(0, HOOKLINE_LANE_MAX_TEXT)) : "[overflow]";
  if (name && name->size() > HOOKLINE_LANE_MAX_TEXT) method += cut_text_mark;
  const Nanoseconds duration{std::min(call.duration_ns, std::uint64_t{1} << 60U)};
  const Clock::time_point from =
      std::max(Clock::time_point{}, Clock::now() - time_.between(call.end, time_.now()) - duration);
  DirectEvent event{EventKind::method, {{"method", std::move(method)}}, 0, from, duration, false};
  if (call.coroutine != 0) {
    event.thread = static_cast<int>(hl_track_of(call.coroutine));
  } else {
    const Thread& thread = thread_of(call.thread, numbers);
    event.thread = thread.number;
    event.thread_name = thread.name;
  }
  return event;
}

SlowCalls SlowCallReader::take(bool is_last) {
  SlowCalls found{.lost_since = last_progress_};
  const std::uint64_t streamed = file_.calls_streamed();
  if (streamed < taken_ || streamed - taken_ > UINT32_MAX) taken_ = streamed;  // it is garbage
  if (streamed - taken_ > HOOKLINE_LANE_RING_PLACES) {
    found.lost = streamed - taken_ - HOOKLINE_LANE_RING_PLACES;
    taken_ += found.lost;
  }
  ThreadFilters numbers{pid_};
  for (; taken_ != streamed; ++taken_) {
    if (const auto call = file_.slow_call(taken_ + 1)) {
      found.calls.push_back(event_for(*call, numbers));
      waiting_since_.reset();
      continue;
    }
    if (!waiting_since_) waiting_since_ = Clock::now();
    if (!is_last && Clock::now() - *waiting_since_ < patience_for_writer) return found;
    ++found.lost;
  }
  waiting_since_.reset();
  last_progress_ = Clock::now();
  return found;
}

}  // namespace hookline
