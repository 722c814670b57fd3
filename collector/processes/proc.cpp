#include "processes/proc.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <set>

#include "base/error.h"
#include "base/rights.h"
#include "base/text.h"
#include "processes/memory.h"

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
Fd find_in_root(int pid, std::string path) {
  const Fd root{open(proc_path(pid, "root").c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)};
  if (!root) return {};
  // The path of a target in a chroot is written as seen from outside.
  const std::string outside = read_link(proc_path(pid, "root")).value_or("/");
  if (outside != "/" && path.starts_with(outside + '/')) path.erase(0, outside.size());
  open_how how{
      .flags = O_PATH | O_CLOEXEC, .mode = 0, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  return Fd{syscall(SYS_openat2, root.get(), path.c_str(), &how, sizeof how)};
}

// Older kernels list the inode beneath an overlay in `maps`, and no other call gives its number.
bool is_mapped_by(const Fd& file, const Mapping& mapping) {
  if (version_of(file).inode == mapping.file.inode) return true;
  return is_on_overlay(file) &&
         read_link(file.path()) == mapping.path + (mapping.is_deleted ? " (deleted)" : "");
}

bool has_memory(int thread) {
  return read_start(proc_path(thread, "statm"), 1).value_or("0") != "0";
}

// When a process exits, its first thread can be gone a moment before the others.
bool is_being_killed(int thread) {
  constexpr std::uint64_t exiting_or_signalled = 0x404;
  constexpr size_t flags_after_name = 6;
  const std::string status =
      read_start(proc_path(thread, "status"), max_start_up_bytes).value_or("");
  const auto pending = parse_integer<std::uint64_t>(status_field(status, "SigPnd"), 16).value_or(0);
  const std::string stat = read_start(proc_path(thread, "stat"), max_start_up_bytes).value_or("");
  const auto fields = split(std::string_view{stat}.substr(stat.rfind(')') + 1), ' ');
  return (pending & 1U << (SIGKILL - 1U)) != 0 || fields.size() <= flags_after_name ||
         (parse_integer<std::uint64_t>(fields[flags_after_name]).value_or(0) &
          exiting_or_signalled) != 0;
}

std::string rights_advice() {
  const std::string missing =
      missing_capabilities({Capability::sys_ptrace, Capability::dac_read_search});
  return missing.empty() ? "" : fmt::format(" (needs {}; see hookline doctor)", missing);
}

}  // namespace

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

std::optional<int> live_thread(int pid) {
  if (has_memory(pid)) return pid;
  for (const int thread : numbered_entries(proc_path(pid, "task"))) {
    if (thread != pid && has_memory(thread) && !is_being_killed(thread)) return thread;
  }
  return std::nullopt;
}

std::vector<Mapping> read_mappings(int pid, Sharing sharing, Backing backing) {
  const auto text = read_file(proc_path(pid, "maps"), max_maps_bytes);
  if (text) return parse_mappings(*text, sharing, backing);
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
  // A loader leaves a file's constants just before its variables.
  for (size_t at = 1; at < mappings.size(); ++at) {
    const Mapping& before = mappings[at - 1];
    const Mapping& mapping = mappings[at];
    if (mapping.writable && !before.writable && before.file == mapping.file &&
        seen.insert(mapping.file).second)
      files.push_back(mapping);
  }
  return files;
}

// A deleted library, or one in a memfd, may still be open.
Fd MappedFiles::find_among_descriptors(const Mapping& mapping) {
  constexpr size_t max_tried = 1024;
  if (!descriptors_) {
    descriptors_.emplace();
    std::vector<int> numbers = numbered_entries(proc_path(pid_, "fd"));
    numbers.resize(std::min(numbers.size(), max_tried));
    for (const int number : numbers) {
      const std::string link = proc_path(pid_, fmt::format("fd/{}", number));
      descriptors_->emplace(without_deleted_mark(read_link(link).value_or("")), link);
    }
  }
  const auto found = descriptors_->find(mapping.path);
  return found == descriptors_->end() ? Fd{} : open_regular(found->second);
}

std::optional<Fd> MappedFiles::open(const Mapping& mapping) {
  const std::string own_link =
      proc_path(pid_, fmt::format("map_files/{:x}-{:x}", mapping.start, mapping.end));
  Fd file = open_regular(own_link);
  const auto is_the_file = [&] { return file && is_mapped_by(file, mapping); };
  if (is_the_file() || (!file && errno == ENODEV)) return file;
  file = open_regular(proc_path(pid_, "exe"));
  if (is_the_file()) return file;
  file = reopen_regular(find_in_root(pid_, mapping.path));
  if (is_the_file()) return file;

  // Something else in its place, even a FIFO, says nothing of the file that is mapped.
  const bool is_displaced =
      file || errno == ENODEV || errno == EISDIR || errno == ELOOP || errno == ENOTDIR;
  const int error_number = is_displaced ? ENOENT : errno;
  file = find_among_descriptors(mapping);
  if (is_the_file()) return file;
  if (mapping.path.starts_with("/dev/") && !mapping.path.starts_with("/dev/shm/")) return Fd{};
  // Reading this link takes fewer rights than following it.
  if (!read_link(own_link) && (errno != EACCES || !has_memory(pid_))) return std::nullopt;
  if (error_number == ENOENT && !has_capability(Capability::checkpoint_restore)) {
    throw Error{
        "cannot open {} of process {}: it was deleted or replaced (needs CAP_CHECKPOINT_RESTORE)",
        mapping.path, pid_};
  }
  throw Error{"cannot open {} of process {}: {}{}", mapping.path, pid_, reason(error_number),
              rights_advice()};
}

StartUp read_start_up(int pid) {
  std::optional<std::string> executable = read_link(proc_path(pid, "exe"));
  if (!executable && errno == EACCES)
    executable = trim(read_start(proc_path(pid, "comm"), NAME_MAX).value_or(""));
  return {std::string{without_deleted_mark(executable.value_or(""))}, read_words(pid, "cmdline"),
          read_words(pid, "environ"), pid};
}

Fd open_inside(int thread, const std::string& path) {
  const Fd start{
      open(fmt::format("/proc/{}/{}", thread, path.starts_with('/') ? "root" : "cwd").c_str(),
           O_PATH | O_CLOEXEC)};
  open_how how{.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC, .mode = 0, .resolve = RESOLVE_IN_ROOT};
  return Fd{start ? syscall(SYS_openat2, start.get(), path.c_str(), &how, sizeof how) : -1};
}

std::string read_membership(int thread) {
  return read_start(proc_path(thread, "cgroup"), max_start_up_bytes).value_or("");
}

std::optional<Container> read_container(int pid) {
  const std::string cgroups = read_membership(pid);
  return cgroups.empty() ? std::nullopt : std::optional{parse_container(cgroups)};
}

std::uint64_t read_start_ticks(int pid) {
  return parse_start_ticks(read_start(proc_path(pid, "stat"), max_start_up_bytes).value_or(""));
}

int read_parent(int pid) {
  const std::string status = read_start(proc_path(pid, "status"), max_start_up_bytes).value_or("");
  return parse_integer<int>(status_field(status, "PPid")).value_or(0);
}

bool is_asleep(int pid) {
  const std::string status = read_start(proc_path(pid, "status"), max_start_up_bytes).value_or("");
  return status_field(status, "State").starts_with('S');
}

std::vector<int> read_children(int pid) {
  std::vector<int> children;
  for (const int thread : numbered_entries(proc_path(pid, "task"))) {
    const std::string list =
        read_start(proc_path(pid, fmt::format("task/{}/children", thread)), max_start_up_bytes)
            .value_or("");
    for (const std::string_view word : split(list, ' ')) {
      if (const auto child = parse_integer<int>(word)) children.push_back(*child);
    }
  }
  return children;
}

std::optional<char> read_byte(int pid, std::uint64_t address) {
  return ProcessMemory{pid}.read<char>(address);
}

bool has_been_busy(int pid, std::optional<Nanoseconds> cpu_time_before, Nanoseconds period) {
  constexpr Nanoseconds fork_or_wake_up = std::chrono::milliseconds{50};
  const std::optional<Nanoseconds> cpu_time =
      cpu_time_before ? process_cpu_time(pid) : std::nullopt;
  return cpu_time && cpu_time_before &&
         *cpu_time - *cpu_time_before > std::max(period / 10, fork_or_wake_up);
}

std::uint64_t read_executable_inode(int pid) {
  struct stat executable {};
  return stat(proc_path(pid, "exe").c_str(), &executable) == 0 ? executable.st_ino : 0;
}

}  // namespace hookline
