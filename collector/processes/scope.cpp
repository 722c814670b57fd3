#include "processes/scope.h"

#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include <cerrno>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "binary/probe_file.h"
#include "processes/proc.h"

namespace hookline {
namespace {

namespace fs = std::filesystem;

constexpr size_t max_list_bytes = size_t{16} << 20U;

long file_system_of(const std::string& path) {
  struct statfs status {};
  return statfs(path.c_str(), &status) == 0 ? status.f_type : 0;
}

void add_cgroup_members(const fs::path& folder, std::vector<int>& pids) {
  // A process of another PID namespace is listed as 0.
  const std::string list = read_start(folder / "cgroup.procs", max_list_bytes).value_or("");
  for (const std::string_view line : split(list, '\n')) {
    if (const int pid = parse_integer<int>(line).value_or(0); pid != 0) pids.push_back(pid);
  }
  std::error_code gone;
  for (fs::directory_iterator entry{folder, gone}; !gone && entry != fs::end(entry);
       entry.increment(gone)) {
    std::error_code ignored;
    if (entry->is_directory(ignored)) add_cgroup_members(entry->path(), pids);
  }
}

std::vector<int> descendants_of(std::vector<int> parents) {
  std::set<int> seen{parents.begin(), parents.end()};
  seen.insert(getpid());
  std::vector<int> descendants;
  while (!parents.empty()) {
    const int parent = parents.back();
    parents.pop_back();
    for (const int child : read_children(parent)) {
      if (!seen.insert(child).second) continue;
      descendants.push_back(child);
      parents.push_back(child);
    }
  }
  return descendants;
}

// The device is left out, so that a file is the same under every overlay above it.
std::optional<bool> runs_executable(int pid, const std::string& path) {
  const std::string folder = fmt::format("/proc/{}", live_thread(pid).value_or(pid));
  struct stat running {};
  struct stat named {};
  if (stat((folder + "/exe").c_str(), &running) != 0) return std::nullopt;
  if (stat(path.c_str(), &named) == 0 &&
      static_cast<__u32>(running.st_ino) == static_cast<__u32>(named.st_ino) &&
      running.st_size == named.st_size && running.st_mtim.tv_sec == named.st_mtim.tv_sec &&
      running.st_mtim.tv_nsec == named.st_mtim.tv_nsec) {
    return true;
  }
  const std::string link = read_link(folder + "/exe").value_or("");
  const std::string_view former_path = without_deleted_mark(link);
  std::error_code error;
  return former_path != link && fs::path{former_path} == fs::weakly_canonical(path, error) &&
         fs::equivalent(folder + "/root", "/", error);
}

}  // namespace

Scope cgroup_scope(const std::string& path) {
  for (const char* mount : {"", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/"}) {
    const std::string folder = mount + path;
    const long kind = file_system_of(folder + "/.");
    if (!path.empty() && (kind == CGROUP2_SUPER_MAGIC || kind == CGROUP_SUPER_MAGIC))
      return {HL_CGROUP, {}, folder};
  }
  throw Error{
      "'{}' is not a cgroup; name a folder under /sys/fs/cgroup, such as "
      "/sys/fs/cgroup/system.slice/app.service",
      path};
}

Scope executable_scope(const std::string& path) {
  const Fd file = open_regular(path);
  if (!file)
    throw Error{"cannot read {}: {}; --exe needs the path of an executable", path,
                why_not_opened(errno)};
  if (!is_elf(file))
    throw Error{"{} is not an ELF executable; for a script, name its interpreter or use --cgroup",
                path};
  return {HL_EXECUTABLE, {}, path};
}

Scope family_scope(std::set<int> pids) {
  if (access("/proc/thread-self/children", F_OK) != 0 && access("/proc/thread-self", F_OK) == 0)
    throw Error{
        "this kernel does not list a process's children (CONFIG_PROC_CHILDREN); use --cgroup or "
        "--exe"};
  return {HL_FAMILY, std::move(pids)};
}

hl_scope_mark mark_of(const Scope& scope) {
  struct stat status {};
  if (stat(scope.path.c_str(), &status) != 0)
    throw Error{"cannot examine {}: {}", scope.path, reason(errno)};
  if (scope.kind == HL_EXECUTABLE) return {status.st_ino, static_cast<__u64>(status.st_size), 0};
  if (file_system_of(scope.path) == CGROUP2_SUPER_MAGIC) return {status.st_ino, 0, 0};

  // Once is enough: a hierarchy keeps its number.
  static const auto hierarchy =
      find_hierarchy(fmt::format("{}:{}", major(status.st_dev), minor(status.st_dev)),
                     read_start("/proc/self/mountinfo", max_list_bytes).value_or(""),
                     read_start("/proc/self/cgroup", max_list_bytes).value_or(""));
  if (!hierarchy)
    throw Error{
        "cannot tell which cgroup hierarchy {} is in; mount it in the collector's own namespace",
        scope.path};
  return {status.st_ino, 0, *hierarchy};
}

std::vector<int> members_of(const Scope& scope, const std::vector<int>& known) {
  std::vector<int> pids;
  if (scope.kind == HL_CGROUP) {
    add_cgroup_members(scope.path, pids);
  } else if (scope.kind == HL_FAMILY || scope.kind == HL_DESCENDANTS) {
    pids = descendants_of(known);
  } else {
    pids = numbered_entries("/proc");
  }
  std::erase_if(pids, [&scope, own = getpid()](int pid) {
    return pid == own || (scope.kind == HL_EXECUTABLE && runs_executable(pid, scope.path) != true);
  });
  return pids;
}

bool may_run_executable(int pid, const std::string& path) {
  return runs_executable(pid, path) != false;
}

}  // namespace hookline
