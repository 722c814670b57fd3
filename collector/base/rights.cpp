#include "base/rights.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <sstream>
#include <string_view>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace hookline {
namespace {

struct Right {
  std::string_view name;
  unsigned number;
  unsigned stand_in;
};

// In the order of Capability.
constexpr std::array<Right, 7> rights{{
    {"CAP_BPF", CAP_BPF, CAP_SYS_ADMIN},
    {"CAP_PERFMON", CAP_PERFMON, CAP_SYS_ADMIN},
    {"CAP_SYS_ADMIN", CAP_SYS_ADMIN, CAP_SYS_ADMIN},
    {"CAP_SYS_PTRACE", CAP_SYS_PTRACE, CAP_SYS_PTRACE},
    {"CAP_DAC_READ_SEARCH", CAP_DAC_READ_SEARCH, CAP_DAC_OVERRIDE},
    {"CAP_DAC_OVERRIDE", CAP_DAC_OVERRIDE, CAP_DAC_OVERRIDE},
    {"CAP_CHECKPOINT_RESTORE", CAP_CHECKPOINT_RESTORE, CAP_SYS_ADMIN},
}};

constexpr CapabilitySet set_of(unsigned number) { return CapabilitySet{1} << number; }

}  // namespace

CapabilitySet effective_capabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  if (syscall(SYS_capget, &header, sets.data()) != 0) return 0;
  return CapabilitySet{sets[1].effective} << 32U | sets[0].effective;
}

CapabilitySet least_for(std::span<const Capability> needed, CapabilitySet held) {
  CapabilitySet least = 0;
  for (const Capability capability : needed) {
    const Right& right = rights.at(static_cast<size_t>(capability));
    least |= held & set_of((held & set_of(right.number)) != 0 ? right.number : right.stand_in);
  }
  return least;
}

bool has_capability(Capability capability) {
  return least_for({&capability, 1}, effective_capabilities()) != 0;
}

std::string missing_capabilities(std::initializer_list<Capability> needed) {
  std::string names;
  for (const Capability capability : needed) {
    if (has_capability(capability)) continue;
    names.append(names.empty() ? "" : " and ")
        .append(rights.at(static_cast<size_t>(capability)).name);
  }
  return names;
}

unsigned pid_namespace_inode() {
  struct stat status {};
  if (stat("/proc/self/ns/pid", &status) != 0)
    throw Error{"cannot examine /proc/self/ns/pid: {}", reason(errno)};
  return static_cast<unsigned>(status.st_ino);
}

bool in_first_pid_namespace() {
  constexpr unsigned fixed_by_the_kernel = 0xeffffffc;
  return pid_namespace_inode() == fixed_by_the_kernel;
}

std::int64_t monotonic_offset_ns(const std::string& process) {
  // The file is of the children's namespace, which after a bare unshare may not be its own.
  const std::string spaces = "/proc/" + process + "/ns/";
  if (read_link(spaces + "time") != read_link(spaces + "time_for_children")) return 0;
  std::istringstream offsets{read_start("/proc/" + process + "/timens_offsets", 256).value_or("")};
  std::string clock;
  std::int64_t seconds = 0;
  std::int64_t nanoseconds = 0;
  offsets >> clock >> seconds >> nanoseconds;
  return clock == "monotonic" ? seconds * 1'000'000'000 + nanoseconds : 0;
}

unsigned own_seccomp_filters() {
  const std::string status = read_start("/proc/self/status", size_t{1} << 20U).value_or("");
  return parse_integer<unsigned>(status_field(status, "Seccomp_filters")).value_or(0);
}

}  // namespace hookline
