#include "sources/lane/thread_filters.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>

#include "base/file.h"
#include "base/text.h"
#include "processes/proc.h"
#include "processes/proc_text.h"

namespace hookline {

ThreadFilters::Thread ThreadFilters::read(int thread) const {
  const auto status =
      read_start(fmt::format("/proc/{}/task/{}/status", pid_, thread), size_t{1} << 20U);
  if (!status) return {thread, 0, errno == ENOENT || errno == ESRCH ? 0 : unknown};
  const std::string_view numbers = status_field(*status, "NSpid");  // the innermost is last
  const int own_number = parse_integer<int>(numbers.substr(numbers.rfind('\t') + 1)).value_or(0);
  const std::string_view mode = status_field(*status, "Seccomp");
  if (mode != "2") return {thread, own_number, mode == "1" ? unknown : 0};
  return {thread, own_number,
          parse_integer<unsigned>(status_field(*status, "Seccomp_filters")).value_or(unknown)};
}

const std::vector<ThreadFilters::Thread>& ThreadFilters::all() {
  if (all_) return *all_;
  std::vector<Thread>& threads = all_.emplace();
  const ShortageWatch descriptors;
  for (const int thread : numbered_entries(fmt::format("/proc/{}/task", pid_)))
    threads.push_back(read(thread));
  if (descriptors.saw_shortage()) threads = {{0, 0, unknown}};
  return threads;
}

unsigned ThreadFilters::most() {
  unsigned filters = 0;
  for (const Thread& thread : all()) filters = std::max(filters, thread.filters);
  return filters;
}

std::optional<ThreadFilters::Thread> ThreadFilters::find(int own_number) {
  if (own_number == 0) return std::nullopt;
  if (const Thread same = read(own_number); same.own_number == own_number) return same;
  const auto found = std::ranges::find(all(), own_number, &Thread::own_number);
  return found != all().end() ? std::optional{*found} : std::nullopt;
}

unsigned ThreadFilters::of_asker(int own_number) {
  const std::optional<Thread> thread = find(own_number);
  return thread ? thread->filters : most();
}

int ThreadFilters::number_of(int own_number) {
  return find(own_number).value_or(Thread{own_number}).number;
}

bool ThreadFilters::has_one_thread() const {
  return numbered_entries(fmt::format("/proc/{}/task", pid_)).size() == 1;
}

}  // namespace hookline
