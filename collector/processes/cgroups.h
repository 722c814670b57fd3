// The limits that a live process's cgroups set, in version 1 or 2 of the hierarchy.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"

namespace hookline {

// The folders of its cgroup and of that group's parents, for one controller, the innermost first.
// A collector in a container sees no cgroup of another, but that one has its own in its root.
std::vector<Fd> open_cgroups(int thread, std::string_view membership, std::string_view controller);

// The number that begins a file of the cgroup, or that follows `key` at the start of a line in it.
// "max" is none.
std::optional<std::int64_t> read_cgroup_number(const Fd& cgroup, std::string_view file,
                                               std::string_view key = "");

struct CpuLimit {
  Fd cgroup;
  std::uint64_t inode;              // tells it from the others
  std::chrono::microseconds quota;  // the CPU time that it allows in each period
};

// Those of its cgroup and of that group's parents. Nothing if it has no cgroup, as when it has
// ended.
std::optional<std::vector<CpuLimit>> find_cpu_limits(int thread);

// Running totals.
struct Throttling {
  std::int64_t periods = 0;
  std::int64_t throttled_periods = 0;
  std::chrono::nanoseconds throttled{};
};

// Nothing once the cgroup has been removed.
std::optional<Throttling> read_throttling(const CpuLimit& limit);

// From the text of /proc/PID/cgroup: the path in the version 1 hierarchy with that controller. With
// no controller it is the path in the unified hierarchy.
std::optional<std::string_view> find_cgroup_path(std::string_view cgroups,
                                                 std::string_view controller);

}  // namespace hookline
