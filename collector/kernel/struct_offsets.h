// Finds the few kernel struct members that the process tracepoints read, in the kernel's BTF.
//
// libbpf's CO-RE would do this, but it holds two copies of all of the BTF to do so, which more than
// doubles the collector's peak memory and adds a fifth to a short run. This reads it as a stream.
#pragma once

#include <hookline_bpf/process_abi.h>

#include <istream>

namespace hookline {

inline constexpr const char* kernel_btf_path = "/sys/kernel/btf/vmlinux";

// Throws Error.
hl_kernel_offsets read_kernel_offsets(std::istream& btf);

}  // namespace hookline
