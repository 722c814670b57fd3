#include "processes/cgroups.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/statfs.h>

#include <algorithm>
#include <filesystem>
#include <functional>

#include "base/text.h"
#include "processes/proc.h"

namespace hookline {
namespace {

constexpr size_t max_cgroup_text = size_t{16} << 10U;

bool is_cgroup_folder(const Fd& folder) {
  struct statfs system {};
  return folder && fstatfs(folder.get(), &system) == 0 &&
         (system.f_type == CGROUP2_SUPER_MAGIC || system.f_type == CGROUP_SUPER_MAGIC);
}

std::string read_cgroup_file(const Fd& cgroup, std::string_view file) {
  return read_start(fmt::format("{}/{}", cgroup.path(), file), max_cgroup_text).value_or("");
}

std::optional<std::int64_t> find_cgroup_number(std::string_view text, std::string_view key) {
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> words = split(line, ' ');
    if (key.empty() && !words.empty()) return parse_integer<std::int64_t>(words[0]);
    if (words.size() == 2 && words[0] == key) return parse_integer<std::int64_t>(words[1]);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string_view> find_cgroup_path(std::string_view cgroups,
                                                 std::string_view controller) {
  for (std::string_view line : split(cgroups, '\n')) {
    line.remove_prefix(line.find(':') + 1);
    const std::string_view listed = line.substr(0, line.find(':'));
    if (listed != line &&
        (listed == controller || std::ranges::count(split(listed, ','), controller) != 0))
      return line.substr(listed.size() + 1);
  }
  return std::nullopt;
}

std::vector<Fd> open_cgroups(int thread, std::string_view membership, std::string_view controller) {
  const auto in_version_1 = find_cgroup_path(membership, controller);
  const std::string mount = fmt::format("/sys/fs/cgroup/{}", in_version_1 ? controller : ".");
  std::vector<Fd> folders;
  std::filesystem::path path = in_version_1.value_or(find_cgroup_path(membership, "").value_or(""));
  // Such a path leads out of the collector's cgroup namespace.
  if (path.native().starts_with("/..")) path.clear();
  for (; path.has_relative_path(); path = path.parent_path())
    folders.emplace_back(open((mount + path.native()).c_str(), O_PATH | O_CLOEXEC));
  folders.push_back(open_inside(thread, mount + "/."));
  std::erase_if(folders, std::not_fn(is_cgroup_folder));
  return folders;
}

std::optional<std::int64_t> read_cgroup_number(const Fd& cgroup, std::string_view file,
                                               std::string_view key) {
  return find_cgroup_number(read_cgroup_file(cgroup, file), key);
}

std::optional<std::vector<CpuLimit>> find_cpu_limits(int thread) {
  std::vector<Fd> cgroups = open_cgroups(thread, read_membership(thread), "cpu");
  if (cgroups.empty()) return std::nullopt;
  std::vector<CpuLimit> limits;
  for (Fd& cgroup : cgroups) {
    const std::int64_t quota = std::max(read_cgroup_number(cgroup, "cpu.max").value_or(0),
                                        read_cgroup_number(cgroup, "cpu.cfs_quota_us").value_or(0));
    if (quota <= 0) continue;
    const std::uint64_t inode = version_of(cgroup).inode;
    limits.push_back({std::move(cgroup), inode, std::chrono::microseconds{quota}});
  }
  return limits;
}

std::optional<Throttling> read_throttling(const CpuLimit& limit) {
  const std::string text = read_cgroup_file(limit.cgroup, "cpu.stat");
  const auto number = [&text](std::string_view key) {
    return find_cgroup_number(text, key).value_or(0);
  };
  if (text.empty()) return std::nullopt;
  return Throttling{number("nr_periods"), number("nr_throttled"),
                    std::chrono::nanoseconds{number("throttled_time")} +
                        std::chrono::microseconds{number("throttled_usec")}};
}

}  // namespace hookline
