// Which processes the user means, and which those are now.
#pragma once

#include <hookline_bpf/process_abi.h>

#include <set>
#include <string>
#include <vector>

namespace hookline {

struct Scope {
  hl_scope_kind kind = HL_NAMESPACE;
  std::set<int> pids{};
  std::string path{};  // of the cgroup's folder, or of the executable

  // Whether the kernel adds processes that the collector has to list at the start.
  [[nodiscard]] bool is_open() const { return kind != HL_NAMED && kind != HL_DESCENDANTS; }
};

// These two throw Error. A cgroup may also be named as /proc/PID/cgroup names it.
Scope cgroup_scope(const std::string& path);
Scope executable_scope(const std::string& path);

// Of what is at the path now: a service's restart makes a new cgroup, and its upgrade a new file.
// Throws Error.
hl_scope_mark mark_of(const Scope& scope);

// Of an open scope. Some may have ended already, or be the kernel's own.
std::vector<int> members_of(const Scope& scope);

// Also true if it runs a file that was there before, or if it has ended.
bool may_run_executable(int pid, const std::string& path);

}  // namespace hookline
