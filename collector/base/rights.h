// The collector's own capabilities, and the confines that it runs in.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

namespace hookline {

enum class Capability {
  bpf,
  perfmon,
  sys_admin,
  sys_ptrace,
  dac_read_search,
  dac_override,
  checkpoint_restore
};

// One bit for each of the kernel's numbers.
using CapabilitySet = std::uint64_t;

CapabilitySet effective_capabilities();

// The least of `held` that gives `needed`: a broader one only where it has to stand in.
CapabilitySet least_for(std::span<const Capability> needed, CapabilitySet held);

// True also when an older, broader capability stands in for it.
bool has_capability(Capability capability);

// "CAP_BPF and CAP_PERFMON", or empty when all are held.
std::string missing_capabilities(std::initializer_list<Capability> needed);

unsigned own_seccomp_filters();

// Throws Error.
unsigned pid_namespace_inode();

// From there the collector sees every process of the host.
bool in_first_pid_namespace();

// What the time namespace of that process adds to the kernel's monotonic clock.
std::int64_t monotonic_offset_ns(const std::string& process = "self");

}  // namespace hookline
