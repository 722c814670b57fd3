#include "sources/uprobe/links/loop_watch.h"

#include <fmt/core.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/text.h"

namespace hookline {

void LoopWatch::look(std::optional<std::uint64_t> note, bool is_busy, Clock::time_point now) {
  // A note is also gone while the probe replaces it, and after a suspension.
  const bool is_known = note || !has_had_note_;
  has_had_note_ = has_had_note_ || note;
  if (!is_busy || !is_known) {
    busy_.reset();
  } else if (!busy_ || busy_->note != note) {
    busy_ = Turn{note, now};
  } else {
    busy_->at_least = now - busy_->first_seen;
    if (!note) first_turn_ = busy_->at_least;
  }
}

void LoopWatch::look_at_end(std::optional<std::uint64_t> note) {
  if (busy_ && busy_->note != note) busy_.reset();
}

std::optional<Notice> LoopWatch::notice(int pid, bool is_last) const {
  const auto told = [pid](Nanoseconds length, const char* which) {
    return Notice{pid, Code::loop_blocked,
                  fmt::format("loop_stall lacks a stall of at least {}, which {}; look for "
                              "synchronous work in a callback",
                              format_seconds(seconds_of(length)), which)};
  };
  if (busy_ && busy_->at_least >= (is_last ? shortest_stall : std::chrono::seconds{1}))
    return told(busy_->at_least, "had not ended");
  if (is_last && first_turn_ >= shortest_stall) return told(first_turn_, "began before the watch");
  return std::nullopt;
}

bool is_outside_wait(int pid) {
  const std::string call = read_start(fmt::format("/proc/{}/syscall", pid), 16).value_or("");
  const std::optional<long> number = parse_integer<long>(call.substr(0, call.find(' ')));
#ifdef SYS_epoll_wait
  if (number == SYS_epoll_wait) return false;
#endif
  return !call.empty() && number != SYS_epoll_pwait;
}

}  // namespace hookline
