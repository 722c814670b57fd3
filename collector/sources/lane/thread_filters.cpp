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
  if (!status) return {0, errno == ENOENT || errno == ESRCH ? 0 : unknown};
  const std::string_view numbers = status_field(*status, "NSpid");  // the innermost is last
  const int own_number = parse_integer<int>(numbers.substr(numbers.rfind('\t') + 1)).value_or(0);
  const std::string_view mode = status_field(*status, "Seccomp");
  if (mode != "2") return {own_number, mode == "1" ? unknown : 0};
  return {own_number,
          parse_integer<unsigned>(status_field(*status, "Seccomp_filters")).value_or(unknown)};
}

const std::vector<ThreadFilters::Thread>& ThreadFilters::all() {
  if (all_) return *all_;
  std::vector<Thread>& threads = all_.emplace();
  const ShortageWatch descriptors;
  for (const int thread : numbered_entries(fmt::format("/proc/{}/task", pid_)))
    threads.push_back(read(thread));
  if (descriptors.saw_shortage()) threads = {{0, unknown}};
  return threads;
}

unsigned ThreadFilters::most() {
  unsigned filters = 0;
  for (const Thread& thread : all()) filters = std::max(filters, thread.filters);
  return filters;
}

unsigned ThreadFilters::of_asker(int own_number) {
  if (own_number == 0) return most();
  if (const Thread same = read(own_number); same.own_number == own_number) return same.filters;
  const auto found = std::ranges::find(all(), own_number, &Thread::own_number);
  return found != all().end() ? found->filters : most();
}

bool ThreadFilters::has_one_thread() const {
  return numbered_entries(fmt::format("/proc/{}/task", pid_)).size() == 1;
}

}  // namespace hookline
