#include "sources/eventpipe/headroom.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "base/file.h"
#include "base/text.h"
#include "processes/cgroups.h"
#include "processes/proc.h"

namespace hookline {
namespace {

// Several times what a stream takes, since the program goes on using them meanwhile.
constexpr long needed_descriptors = 16;
constexpr long needed_threads = 4;
constexpr long needed_address_bytes = 64L << 20U;
constexpr long unlimited = std::numeric_limits<long>::max();

std::string read_of(int thread, std::string_view name) {
  return read_start(fmt::format("/proc/{}/{}", thread, name), size_t{16} << 10U).value_or("");
}

long first_number(std::string_view text, long otherwise) {
  text = trim(text);
  return parse_integer<long>(text.substr(0, text.find_first_of(" \t\n"))).value_or(otherwise);
}

long soft_limit(int thread, std::string_view title) {
  const std::string limits = read_of(thread, "limits");
  const size_t at = limits.find(title);
  return at == std::string::npos ? unlimited
                                 : first_number(limits.substr(at + title.size()), unlimited);
}

// The limit is on all the threads of a user other than root.
long threads_left_to_user(int thread) {
  const auto user_in = [](const std::string& status) {
    return first_number(status_field(status, "Uid"), 0);
  };
  const long user = user_in(read_of(thread, "status"));
  long left = soft_limit(thread, "Max processes");
  // Most limits are above all the threads that the machine has.
  const std::string load = read_start("/proc/loadavg", 256).value_or("");
  const long all_threads = first_number(load.substr(load.find('/') + 1), 0);
  if (user == 0 || left - all_threads >= needed_threads) return unlimited;
  for (const int pid : numbered_entries("/proc")) {
    const std::string status = read_of(pid, "status");
    if (user_in(status) == user) left -= first_number(status_field(status, "Threads"), 0);
  }
  return left;
}

long threads_left_to_cgroups(int thread) {
  long left = unlimited;
  for (const Fd& cgroup : open_cgroups(thread, read_membership(thread), "pids")) {
    left = std::min(left, read_cgroup_number(cgroup, "pids.max").value_or(unlimited) -
                              read_cgroup_number(cgroup, "pids.current").value_or(0));
  }
  return left;
}

}  // namespace

std::optional<std::string> lack_for_a_call(int thread) {
  const long limit = soft_limit(thread, "Max open files");
  const long used = std::ranges::count_if(numbered_entries(fmt::format("/proc/{}/fd", thread)),
                                          [limit](int descriptor) { return descriptor < limit; });
  if (limit - used >= needed_descriptors) return std::nullopt;
  return fmt::format("it has fewer than {} descriptors to spare; raise its limit of open files",
                     needed_descriptors);
}

std::optional<std::string> lack_for_a_stream(int thread) {
  if (std::min(threads_left_to_user(thread), threads_left_to_cgroups(thread)) < needed_threads)
    return fmt::format("it has fewer than {} threads to spare; raise its pids.max or ulimit -u",
                       needed_threads);
  const long mapped = first_number(status_field(read_of(thread, "status"), "VmSize"), 0) * 1024;
  if (soft_limit(thread, "Max address space") - mapped < needed_address_bytes)
    return fmt::format("it has less than {} of address space to spare; raise its ulimit -v",
                       format_bytes(needed_address_bytes));
  return lack_for_a_call(thread);
}

}  // namespace hookline
