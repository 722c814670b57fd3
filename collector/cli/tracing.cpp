#include "cli/tracing.h"

#include <sys/resource.h>

#include "kernel/rights.h"
#include "plan/adapter_file.h"

namespace hookline {

namespace {

bool links_per_file(Strategy strategy, const Scope& scope, size_t adapters) {
  const bool adapters_fit = adapters < HL_MAX_RUNTIMES;
  if (strategy == Strategy::per_file && !adapters_fit) {
    throw UsageError{
        "per-file links serve at most {} adapters, the built-in ones included; use --attach "
        "per-process",
        HL_MAX_RUNTIMES - 1};
  }
  if (strategy == Strategy::per_file && !kernel_finds_inodes()) {
    require_bpf();
    throw Error{
        "this kernel cannot tell which containers share a file (Linux 5.17); use --attach "
        "per-process"};
  }
  if (strategy != Strategy::automatic) return strategy == Strategy::per_file;
  // Anywhere else a per-file link would trap processes outside the scope.
  return scope.kind == HL_NAMESPACE && in_first_pid_namespace() && adapters_fit &&
         kernel_finds_inodes();
}

}  // namespace

Scope scope_for(const ScopeOptions& options) {
  if (int{!options.pids.empty()} + int{options.cgroup.has_value()} +
          int{options.executable.has_value()} >
      1)
    throw UsageError{"name one scope only: --pid, --cgroup or --exe"};
  if (options.cgroup) return cgroup_scope(*options.cgroup);
  if (options.executable) return executable_scope(*options.executable);
  return {options.pids.empty() ? HL_NAMESPACE : HL_NAMED,
          {options.pids.begin(), options.pids.end()}};
}

void require_scope(const Scope& scope) {
  require_own_proc();
  for (const int pid : scope.pids) require_process(pid);
}

SessionSettings settings_for(const TraceOptions& options, const Scope& scope) {
  // The kernel allocates a map's buckets up front, so only those who ask for many labels pay.
  const bool many_labels = options.selection.names("method") || options.selection.classes;
  const std::uint32_t max_rows = options.max_rows.value_or(many_labels ? 50'000 : 10'000);
  // `run` is for exact counts, and the others are for processes in service.
  std::optional<Budget> budget;
  if (scope.kind != HL_DESCENDANTS) budget = default_budget;
  if (options.max_overhead) budget = parse_budget(*options.max_overhead);
  std::vector<Adapter> adapters = load_adapters(options.adapter_paths);
  const bool per_file = links_per_file(options.strategy, scope, adapters.size());
  const bool has_methods = options.selection.wants({.runtime = "", .name = "method", .hot = true});
  return {scope,
          {options.backend, max_rows, scope.kind, per_file, has_methods ? max_rows : 0,
           options.selection.call_paths},
          std::move(adapters),
          options.selection,
          options.lane,
          budget};
}

void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace hookline
