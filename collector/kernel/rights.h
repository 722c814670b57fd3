// The collector's own capabilities.
#pragma once

#include <initializer_list>
#include <string>

namespace hookline {

enum class Capability { bpf, perfmon, sys_admin, sys_ptrace, dac_read_search, checkpoint_restore };

// True also when an older, broader capability stands in for it.
bool has_capability(Capability capability);

// "CAP_BPF and CAP_PERFMON", or empty when all are held.
std::string missing_capabilities(std::initializer_list<Capability> needed);

unsigned own_seccomp_filters();

}  // namespace hookline
