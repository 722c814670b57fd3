#include "cli/top_watch.h"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <iterator>

#include "model/filter.h"

namespace hookline::top {
namespace {

std::string time_of_day() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  localtime_r(&now, &parts);
  return fmt::format("{:02}:{:02}:{:02}", parts.tm_hour, parts.tm_min, parts.tm_sec);
}

}  // namespace

Watch::Watch(SessionSettings settings, BoardSettings board, unsigned number)
    : settings_{std::move(settings)},
      board_{board},
      number_{number},
      session_{settings_, {[this](Observation seen) { take(std::move(seen)); }}} {}

void Watch::start() {
  session_.enter_scope();
  session_.start();
}

void Watch::take(Observation seen) {
  keep_methods(seen.report, settings_.selection.filters);
  board_.take(std::move(seen), seconds());
}

double Watch::seconds() const { return seconds_of(Clock::now() - session_.started()); }

Frame Watch::read() {
  session_.observe([this](Observation seen) { take(std::move(seen)); });
  Frame frame = board_.frame(seconds());
  frame.time_of_day = time_of_day();
  frame.watch = number_;
  frame.is_last = !settings_.scope.is_open() && session_.processes().empty();
  frame.lost.add(session_.lost_by_nobody());
  std::ranges::move(general_notices(), std::back_inserter(frame.notices));
  return frame;
}

std::vector<Notice> Watch::general_notices() {
  std::vector<Notice> notices = session_.general_notices();
  if (number_ != 0) {
    notices.push_back({0, Code::restarted,
                       "the probes were taken out while top was stopped, and the figures begin "
                       "where it went on"});
  }
  for (const std::string& pattern :
       unmatched_patterns(settings_.selection, session_.inventory().offered_events)) {
    notices.push_back({0, Code::unknown_event,
                       fmt::format("no process has had an event that matches '{}'", pattern)});
  }
  return notices;
}

}  // namespace hookline::top
