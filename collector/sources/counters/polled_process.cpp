#include "sources/counters/polled_process.h"

#include <algorithm>

#include "base/error.h"
#include "processes/proc.h"

namespace hookline {
namespace {

using namespace std::chrono_literals;

// Searches thin out as the runtime ages, and end when it has long finished starting.
constexpr Nanoseconds shortest_search_interval = 2ms;
constexpr Nanoseconds age_for_thorough_search = 20ms;
constexpr Nanoseconds longest_start = 10s;

}  // namespace

// The reader outlives an exec's event, since a scan may have seen the new program before that came.
void PolledProcess::on_scan(const Mapping& file, const Scan& scan) {
  const bool is_before_watch = scan.moment == Moment::named || scan.moment == Moment::found;
  figures_.awaits_probes = scan.outcome.has_deferred_file;
  if (!reader_ || address_ != file.start) {
    close();
    reader_ = runtime_.make_reader(file);
    address_ = file.start;
    found_at_ = Clock::now();
    why_not_open_ = "";
    was_there_at_start_ = is_before_watch;
    has_been_read_ = false;
    figures_.tally.on_new_runtime();
  }
  // Nothing can be read of a process that has ended, and its entry may be opened only then.
  tracker_.identify(process_);
  if (why_not_open_) search(is_before_watch);
  was_there_at_start_ = false;  // one that is still starting is counted from its start
  if (has_been_read_) {
    tracker_.open_entry(process_, std::string{runtime_.name});
  } else if (is_before_watch || Clock::now() - found_at_ > longest_start) {
    tell_why_not();
  }
}

void PolledProcess::search_if_due() {
  const Clock::time_point now = Clock::now();
  if (now < next_search_) return;
  next_search_ = Clock::time_point::max();
  // The PID of a process that has ended may be another's by now.
  if (!tracker_.feed().contains(process_.pid())) return;
  search(now - found_at_ >= age_for_thorough_search);
  if (why_not_open_ && now - found_at_ > longest_start) tell_why_not();
}

void PolledProcess::search(bool thorough) {
  why_not_open_ = reader_->open(process_.thread(), thorough);
  const Nanoseconds age = Clock::now() - found_at_;
  next_search_ =
      why_not_open_ && (age <= longest_start || !thorough)
          ? Clock::now() + std::clamp(age / 2, shortest_search_interval, longest_start / 10)
          : Clock::time_point::max();
  poll();
}

void PolledProcess::tell_why_not() {
  const std::string why = why_not_open_.value_or("it had not finished starting");
  process_.set_standing(Code::no_counters,
                        {{"its own counters cannot be read: " + why, std::string{runtime_.name}}});
}

bool PolledProcess::poll() {
  if (!reader_ || why_not_open_ || !figures_.damage.empty()) return false;
  try {
    const std::optional<std::uint64_t> stopped_before = figures_.latest.stopped_ns;
    if (!reader_->read(figures_.latest)) return false;
    note_heap();
    figures_.facts = reader_->facts();
    note_pause(stopped_before);
    has_been_read_ ? figures_.tally.add(figures_.latest) : take_first_reading();
  } catch (const Error& error) {
    figures_.damage = error.what();
    if (!std::exchange(has_been_read_, true))
      tracker_.open_entry(process_, std::string{runtime_.name});
  }
  return true;
}

// Most polls find the figure of the same collection again.
void PolledProcess::note_heap() {
  for (const CounterValues::Level& level : figures_.latest.levels) {
    if (level.gauge == heap_after_gc_bytes && level.pool.empty() && level.value >= 0 &&
        std::exchange(last_heap_, level.value) != level.value)
      figures_.heap_after_gc.add(nanoseconds_at(Clock::now()), level.value);
  }
}

void PolledProcess::note_pause(std::optional<std::uint64_t> stopped_before) {
  std::optional<Period>& pause = figures_.open_pause;
  if (!figures_.latest.is_in_pause || figures_.latest.stopped_ns != stopped_before) pause.reset();
  if (!figures_.latest.is_in_pause) return;

  const Clock::time_point now = Clock::now();
  pause = {pause ? pause->from : now, now};
}

void PolledProcess::take_first_reading() {
  figures_.tally.add(figures_.latest);
  has_been_read_ = figures_.has_reading = true;
  process_.set_standing(Code::no_counters, {});
  tracker_.open_entry(process_, std::string{runtime_.name});
  if (began_unwatched()) restart();
}

// A process that was running before it was followed may still have started its runtime since.
bool PolledProcess::began_unwatched() const {
  if (process_.program().start == Program::Start::executed) return false;
  const auto since_ms = static_cast<std::int64_t>(unix_nanoseconds(process_.since()) / 1'000'000);
  return was_there_at_start_ || figures_.facts.started_unix_ms.value_or(0) < since_ms;
}

void PolledProcess::restart() {
  poll();
  figures_.tally.restart();
  figures_.open_pause.reset();
  restarted_at_ = Clock::now();
  cpu_time_at_restart_ = process_cpu_time(process_.pid());
  poll();
}

void PolledProcess::close() {
  if (!reader_) return;
  if (!poll() && has_been_read_ && figures_.damage.empty())
    figures_.why_end_was_lost = reader_->why_end_is_lost();
  if (!has_been_read_) tell_why_not();
  if (figures_.latest.may_be_in_pause && figures_.tally.stopped_ns() == 0U &&
      has_been_busy(process_.pid(), cpu_time_at_restart_, Clock::now() - restarted_at_))
    figures_.was_busy_and_silent = true;
  reader_.reset();
  next_search_ = Clock::time_point::max();
}

}  // namespace hookline
