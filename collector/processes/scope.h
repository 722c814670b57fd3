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

  // Whether a process can come in that descends from none of those in it.
  [[nodiscard]] bool is_open() const { return pids.empty() && kind != HL_DESCENDANTS; }

  // Whether it has members that the user did not name, and that must be listed at the start.
  [[nodiscard]] bool has_unnamed_members() const { return is_open() || kind == HL_FAMILY; }
};

// These two throw Error. A cgroup may also be named as /proc/PID/cgroup names it.
Scope cgroup_scope(const std::string& path);
Scope executable_scope(const std::string& path);

// Throws Error if the kernel cannot list a process's children.
Scope family_scope(std::set<int> pids);

// Of what is at the path now: a service's restart makes a new cgroup, and its upgrade a new file.
// Throws Error.
hl_scope_mark mark_of(const Scope& scope);

// Those that the user did not name. Some may have ended already, or be the kernel's own. A family
// is searched from its `known` members, since an orphan no longer descends from the first ones.
std::vector<int> members_of(const Scope& scope, const std::vector<int>& known);

// Also true if it runs a file that was there before, or if it has ended.
bool may_run_executable(int pid, const std::string& path);

}  // namespace hookline
