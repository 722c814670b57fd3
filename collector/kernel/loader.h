// Sizes, configures and loads the BPF programs, with as much as this kernel can do.
#pragma once

#include <hookline_bpf/process_abi.h>

#include <cstdint>
#include <memory>
#include <optional>

#include "kernel/links.h"

struct bpf_program;
struct collector_bpf;

namespace hookline {

struct KernelSettings {
  std::optional<Backend> backend;  // the best one, unless it is forced
  std::uint32_t max_rows = 1;      // for each event of each process
  hl_scope_kind scope = HL_NAMED;
  bool per_file = false;
  std::uint32_t max_methods = 0;  // in place of max_rows, for calls; 0 if none can be wanted
  bool call_paths = false;

  bool shares_tables = false;      // no process may take more than a share of any table
  bool has_fixed_buckets = false;  // the few of the metrics, in place of the fine ones

  std::uint32_t ring_bytes = 0;  // of the stream, if there is one
  bool streams_fields = false;
  std::uint64_t shortest_span_ns = 0;

  bool takes_stacks = false;
};

using Skeleton = std::unique_ptr<collector_bpf, void (*)(collector_bpf*)>;

// These two throw an Error that names what the kernel or the rights lack.
void require_bpf();
Backend choose_backend(std::optional<Backend> forced);

// Whether a file can be told from the overlay above it (Linux 5.17).
bool kernel_finds_inodes();

// These two throw Error.
Skeleton load_programs(const KernelSettings& settings, Backend backend);

// A program for uprobes, on the maps of those that are loaded. It is one that is seldom needed, or
// is needed for the other kind of link, since the kernel ties a program to one kind.
Fd load_one_more(const collector_bpf& loaded, const bpf_program* wanted, Backend backend);

}  // namespace hookline
