#include "outputs/metrics/readers.h"

#include <algorithm>

namespace hookline {
namespace {

using namespace std::chrono_literals;

// The first scraper gets an older series at its true value. To show it at zero would put all of its
// past into one step.
constexpr Nanoseconds oldest_new_series = 5min;

// A flood of reads starts no more rounds than this. The rest count as part of the next round.
constexpr int most_running_rounds = 64;

}  // namespace

// Prometheus's defaults are a timeout of 10 s and an interval of a minute. A timeout is never
// longer than its interval, and a series goes stale after five minutes.
Reader Reader::scraper_with(std::chrono::duration<double> timeout) {
  constexpr int most_timeouts_in_interval = 12;
  const auto stated = std::chrono::duration_cast<Nanoseconds>(
      timeout > 0s ? std::min<std::chrono::duration<double>>(timeout, 5min) : 10s);
  return {scraper,
          std::max(stated, std::min<Nanoseconds>(most_timeouts_in_interval * stated, 1min))};
}

void Readers::expect(Nanoseconds interval, Clock::time_point now) {
  if (!last_read_) {
    last_read_ = now;
    finished_.start = now - oldest_new_series;
  }
  interval_ = std::max(interval_, interval);
  // A tenth more, for a scrape that is late. There is only one pusher, so it needs no round.
  if (kind_ == Reader::scraper) round_ = interval_ + interval_ / 10;
}

void Readers::note_read(Clock::time_point time) {
  last_read_ = time;
  if (running_.empty() || time - running_.back().start >= round_ / most_running_rounds)
    running_.push_back({time, kind_ == Reader::scraper ? finished_.start : time});
}

void Readers::finish_rounds(Clock::time_point now) {
  for (; !running_.empty() && running_.front().start + round_ <= now; running_.pop_front())
    finished_ = running_.front();
}

bool Readers::are_present(Clock::time_point now) const {
  return last_read_ && now - *last_read_ <= std::max(patience_, 2 * interval_);
}

bool Readers::get_zero(Clock::time_point born) const {
  return kind_ == Reader::scraper && born > finished_.start;
}

bool Readers::await(Clock::time_point born, Clock::time_point ended, Clock::time_point now) const {
  return are_present(now) && (finished_.start < ended || finished_.true_until < born);
}

}  // namespace hookline
