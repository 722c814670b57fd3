#include "kernel/least_privilege.h"

#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/error.h"

namespace hookline {
namespace {

// It limits only what an exec can gain, so none of it is needed. Without CAP_SETPCAP it stays, and
// no-new-privileges has the same effect.
void empty_bounding_set() {
  unsigned long number = 0;
  while (prctl(PR_CAPBSET_DROP, number, 0UL, 0UL, 0UL) == 0) ++number;
}

// With the inheritable set, the kernel empties the ambient one.
bool hold_only(CapabilitySet kept) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const auto low = static_cast<std::uint32_t>(kept);
  const auto high = static_cast<std::uint32_t>(kept >> 32U);
  const std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{
      {{.effective = low, .permitted = low, .inheritable = 0},
       {.effective = high, .permitted = high, .inheritable = 0}}};
  return syscall(SYS_capset, &header, sets.data()) == 0;
}

}  // namespace

std::vector<Capability> capabilities_for(const KernelSettings& settings) {
  // Any process may change its user, load a mover, or have a library replaced, so no scope needs
  // fewer.
  std::vector needed{Capability::bpf,          Capability::perfmon,
                     Capability::sys_ptrace,   Capability::dac_read_search,
                     Capability::dac_override, Capability::checkpoint_restore};
  // A per-process link needs perf events too, once its process's first thread has ended.
  if (!settings.per_file || settings.backend == Backend::perf || !kernel_has_uprobe_multi())
    needed.push_back(Capability::sys_admin);
  return needed;
}

std::optional<std::string> give_up_all_but(std::span<const Capability> needed) {
  std::optional<std::string> refusal;
  const auto note_refusal = [&refusal](const char* step, const char* call) {
    refusal = fmt::format("cannot {}: {}; allow {} in the seccomp filter or security policy", step,
                          reason(errno), call);
  };
  if (prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) != 0)
    note_refusal("set no-new-privileges", "prctl");
  empty_bounding_set();
  if (!hold_only(least_for(needed, effective_capabilities())))
    note_refusal("give up the capabilities that it does not need", "capset");
  return refusal;
}

}  // namespace hookline
