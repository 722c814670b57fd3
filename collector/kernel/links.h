// Attaches a BPF program to places in a file, for one process or for all. A probe lasts as long as
// its descriptor, so the kernel cleans up even after kill -9. Close it through a Closer: shield.h
// says why.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/file.h"

namespace hookline {

enum class Backend { uprobe_multi, perf };

// Debian 12's headers predate BPF_TRACE_UPROBE_MULTI.
inline constexpr unsigned uprobe_multi_attach_type = 48;

inline constexpr int every_process = 0;

struct Uprobe {
  std::uint64_t offset;
  std::uint64_t semaphore_offset;
  std::uint64_t cookie;
};

std::string_view name_of(Backend backend);

// A probe program that only returns. Not open if the kernel refuses it.
Fd load_empty_program(Backend backend);

// Whether uprobe_multi exists, and its PID filter covers every thread. Needs the right to load BPF.
bool kernel_has_uprobe_multi();

bool kernel_has_perf_uprobes();

// All of them or none. Throws Error; returns nothing if the process has ended.
std::vector<Fd> link_uprobes(Backend backend, int program, const Fd& file, int pid,
                             std::span<const Uprobe> uprobes);

}  // namespace hookline
