#include "sources/uprobe/governor/run_queue.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"

namespace hookline {

void RunQueueClock::watch(int pid, int thread) {
  pid_ = pid;
  thread_ = thread;
  last_total_ = total_wait();
}

Nanoseconds RunQueueClock::take_wait() {
  if (!last_total_) return {};
  const Nanoseconds before = *std::exchange(last_total_, total_wait());
  return std::max(before, last_total_.value_or(before)) - before;
}

std::optional<Nanoseconds> RunQueueClock::total_wait() const {
  const std::string text =
      read_start(fmt::format("/proc/{}/task/{}/schedstat", pid_, thread_), 128).value_or("");
  const std::vector<std::string_view> fields = split(text, ' ');
  const auto wait = fields.size() > 1 ? parse_integer<Nanoseconds::rep>(fields[1]) : std::nullopt;
  return wait ? std::optional{Nanoseconds{*wait}} : std::nullopt;
}

}  // namespace hookline
