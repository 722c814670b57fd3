#include "discover/process.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "kernel/rights.h"

namespace hookline {
namespace {

constexpr size_t max_maps_bytes = size_t{64} << 20U;
constexpr size_t max_start_up_bytes = size_t{1} << 20U;

std::string proc_path(int pid, std::string_view entry) {
  return fmt::format("/proc/{}/{}", pid, entry);
}

std::vector<std::string> read_words(int pid, std::string_view entry) {
  const std::string text = read_start(proc_path(pid, entry), max_start_up_bytes).value_or("");
  const auto words = split(text, '\0');
  return {words.begin(), words.end()};
}

// The target controls this path, so it must not lead out of the target's root.
Fd find_in_root(int pid, const std::string& path) {
  const Fd root{open(proc_path(pid, "root").c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)};
  if (!root) return {};
  open_how how{
      .flags = O_PATH | O_CLOEXEC, .mode = 0, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  return Fd{syscall(SYS_openat2, root.get(), path.c_str(), &how, sizeof how)};
}

std::string rights_advice() {
  const std::string missing =
      missing_capabilities({Capability::sys_ptrace, Capability::dac_read_search});
  return missing.empty() ? "" : fmt::format(" (needs {}; see hookline doctor)", missing);
}

}  // namespace

bool StartUp::has(const Switch& setting) const {
  const auto is_value = [&setting](std::string_view word) {
    return setting.file_name.empty() ? word == setting.value : word.ends_with(setting.file_name);
  };
  if (setting.append && std::ranges::any_of(words, is_value)) return true;
  return std::ranges::any_of(environment, [&](std::string_view entry) {
    if (!consume(entry, setting.variable) || !consume(entry, "=")) return false;
    return is_value(entry) || (setting.append && std::ranges::any_of(split(entry, ' '), is_value));
  });
}

void require_own_proc() {
  if (read_link("/proc/self") != std::to_string(getpid())) {
    throw Error{
        "/proc does not show this PID namespace; mount it again, as unshare --mount-proc does"};
  }
}

void require_process(int pid) {
  const auto status = read_start(proc_path(pid, "status"), max_start_up_bytes);
  if (!status && errno != ENOENT && errno != ESRCH) {
    throw Error{"cannot read {}: {}{}", proc_path(pid, "status"), reason(errno), rights_advice()};
  }
  if (!status)
    throw Error{"there is no process {}; it may have ended, or be in another PID namespace", pid};
  if (const auto group = status_field(*status, "Tgid"); group != std::to_string(pid)) {
    throw Error{"{} is a thread; name its process, {}", pid, group};
  }
  if (status_field(*status, "State").starts_with('Z') && status_field(*status, "Threads") == "1") {
    throw Error{"process {} has ended, and only waits for its parent to collect it", pid};
  }
  if (!read_link(proc_path(pid, "exe")) && errno == EACCES) {
    throw Error{"cannot read {}: permission denied{}", proc_path(pid, "exe"), rights_advice()};
  }
}

std::vector<Mapping> read_mappings(int pid) {
  const auto text = read_file(proc_path(pid, "maps"), max_maps_bytes);
  if (text) return parse_mappings(*text);
  if (errno == ENOENT || errno == ESRCH) return {};
  const std::string why = reason(errno);
  throw Error{"cannot read {}: {}{}", proc_path(pid, "maps"), why, rights_advice()};
}

std::vector<Mapping> code_files(const std::vector<Mapping>& mappings) {
  std::vector<Mapping> files;
  std::set<MappedFileId> seen;
  for (const Mapping& mapping : mappings) {
    if (mapping.executable && seen.insert(mapping.file).second) files.push_back(mapping);
  }
  return files;
}

Fd open_mapped_file(int pid, const Mapping& mapping) {
  Fd file =
      open_regular(proc_path(pid, fmt::format("map_files/{:x}-{:x}", mapping.start, mapping.end)));
  const auto is_the_file = [&] { return file && version_of(file).inode == mapping.file.inode; };
  // A device has no probes.
  if (is_the_file() || (!file && errno == ENODEV)) return file;
  file = open_regular(proc_path(pid, "exe"));
  if (is_the_file()) return file;
  file = reopen_regular(find_in_root(pid, mapping.path));
  if (is_the_file()) return file;

  const int error_number = file ? ENOENT : errno;
  if (error_number == ENODEV ||
      std::ranges::count(read_mappings(pid), mapping.file, &Mapping::file) == 0)
    return {};
  if (error_number == ENOENT && !has_capability(Capability::checkpoint_restore)) {
    throw Error{
        "cannot open {} of process {}: it was deleted or replaced (needs CAP_CHECKPOINT_RESTORE)",
        mapping.path, pid};
  }
  throw Error{"cannot open {} of process {}: {}{}", mapping.path, pid, reason(error_number),
              rights_advice()};
}

StartUp read_start_up(int pid) {
  return {std::string{without_deleted_mark(read_link(proc_path(pid, "exe")).value_or(""))},
          read_words(pid, "cmdline"), read_words(pid, "environ")};
}

std::optional<std::string> read_container_id(int pid) {
  return parse_container_id(read_start(proc_path(pid, "cgroup"), max_start_up_bytes).value_or(""));
}

}  // namespace hookline
