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
std::vector<Fd> open_cgroups(int thread, std::string_view controller);

// The number that begins a file of the cgroup, or that follows `key` at the start of a line in it.
// "max" is none.
std::optional<std::int64_t> read_cgroup_number(const Fd& cgroup, std::string_view file,
                                               std::string_view key = "");

// The CPU time that the cgroup itself allows in each period, if it sets a limit.
std::optional<std::chrono::microseconds> read_cpu_quota(const Fd& cgroup);

// From the text of /proc/PID/cgroup: the path in the version 1 hierarchy with that controller. With
// no controller it is the path in the unified hierarchy.
std::optional<std::string_view> find_cgroup_path(std::string_view cgroups,
                                                 std::string_view controller);

}  // namespace hookline
