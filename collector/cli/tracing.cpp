#include "cli/tracing.h"

#include <hookline/lane_layout.h>
#include <sys/resource.h>

#include "base/rights.h"
#include "kernel/least_privilege.h"
#include "outputs/checks/fail_condition.h"
#include "session/built_in.h"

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

// A profile shows stacks if those are recorded, and otherwise needs calls.
Selection with_implied_methods(Selection selection) {
  if (selection.call_paths && !selection.stacks) selection.methods = true;
  selection.call_paths = selection.call_paths && selection.names("method");
  return selection;
}

void plan_stream(SessionSettings& settings, const TraceOptions& options) {
  // At the highest rate that a thread can trap, the larger one holds a third of a second.
  constexpr std::uint32_t ring_for_events = 16 << 20;
  constexpr std::uint32_t ring_for_timelines = 1 << 20;
  // Shorter ones could come faster than a lane's small ring is read.
  constexpr std::uint64_t shortest_call_for_lane_ns = 100'000;
  const StreamOptions& stream = options.stream;
  if (stream.slower_than && !stream.is_wanted())
    throw UsageError{"--slower-than narrows --follow and --trace, and no count; add one of those"};
  Selection& selection = settings.selection;
  KernelSettings& kernel = settings.kernel;
  kernel.streams_fields = selection.streams = stream.is_wanted();
  if (stream.slower_than)
    kernel.shortest_span_ns =
        static_cast<std::uint64_t>(parse_duration(*stream.slower_than).count());
  selection.streams_only_slow_calls = kernel.shortest_span_ns >= shortest_call_for_lane_ns;
  // The tick finds only the longer ones.
  if (selection.streams_only_slow_calls && kernel.shortest_span_ns < HOOKLINE_LANE_SLOW_NS)
    settings.lane.times_every_call = true;
  if (options.outputs.json_path) selection.timeline = TimelineUse::outside_the_lane;
  if (options.outputs.html_path || (options.outputs.json_path && selection.streams))
    selection.timeline = TimelineUse::always;
  if (selection.timeline != TimelineUse::never) kernel.ring_bytes = ring_for_timelines;
  if (selection.streams) kernel.ring_bytes = ring_for_events;
  if (options.outputs.html_path && kernel.max_methods != 0)
    kernel.call_paths = selection.call_paths = true;
}

}  // namespace

Scope scope_for(const ScopeOptions& options) {
  if (int{!options.pids.empty()} + int{options.cgroup.has_value()} +
          int{options.executable.has_value()} >
      1)
    throw UsageError{"name one scope only: --pid, --cgroup or --exe"};
  if (options.children && options.pids.empty())
    throw UsageError{"--children needs --pid, whose descendants it adds"};
  if (options.cgroup) return cgroup_scope(*options.cgroup);
  if (options.executable) return executable_scope(*options.executable);
  if (options.children) return family_scope({options.pids.begin(), options.pids.end()});
  return {options.pids.empty() ? HL_NAMESPACE : HL_NAMED,
          {options.pids.begin(), options.pids.end()}};
}

void require_scope(const Scope& scope) {
  require_own_proc();
  for (const int pid : scope.pids) require_process(pid);
}

SessionSettings settings_for(const TraceOptions& options, const Scope& scope) {
  Selection selection = with_implied_methods(options.selection);
  for (const std::string& condition : options.outputs.fail_if)
    selection.checked.push_back(parse_fail_condition(condition).event);
  // The kernel allocates a map's buckets up front, so only those who ask for many labels pay.
  const bool many_labels = selection.names("method") || selection.classes;
  const std::uint32_t max_rows = options.max_rows.value_or(many_labels ? 50'000 : 10'000);
  // `run` is for exact counts, and the others are for processes in service.
  std::optional<Budget> budget;
  if (scope.kind != HL_DESCENDANTS) budget = default_budget;
  if (options.max_overhead) budget = parse_budget(*options.max_overhead);
  std::vector<Adapter> adapters = load_adapters(options.adapter_paths);
  const bool per_file = links_per_file(options.strategy, scope, adapters.size());
  const bool has_methods = selection.wants({.runtime = "", .name = "method", .hot = true});
  SessionSettings settings{scope,
                           {options.backend, max_rows, scope.kind, per_file,
                            has_methods ? max_rows : 0, selection.call_paths},
                           std::move(adapters),
                           selection,
                           options.lane,
                           budget};
  settings.event_pipe = options.event_pipe;
  settings.kernel.takes_stacks = selection.stacks;
  plan_stream(settings, options);
  return settings;
}

std::string_view option_beyond_lane(const TraceOptions& options) {
  if (options.backend) return "--backend";
  if (options.selection.stacks) return "--stacks";
  if (options.stream.trace_path) return "--trace";
  return options.stream.is_wanted() ? "--follow" : "";
}

std::string_view option_beyond_counters(const TraceOptions& options) {
  if (options.strategy != Strategy::automatic) return "--attach";
  return with_implied_methods(options.selection).names("method") ? "tracing methods"
                                                                 : option_beyond_lane(options);
}

void plan_for_long_watch(SessionSettings& settings) {
  settings.kernel.shares_tables = true;
  settings.polls = {std::chrono::milliseconds{250}, 1000};
}

void check_for_bpf(SessionSettings& settings, std::string_view needs_it) {
  try {
    choose_backend(settings.kernel.backend);
  } catch (const Error& error) {
    if (!needs_it.empty()) throw Error{"{}; {} needs BPF", error.what(), needs_it};
    settings.why_no_bpf = error.what();
    settings.kernel.per_file = false;
  }
}

void give_up_spare_rights(const SessionSettings& settings) {
  if (const auto refusal = give_up_all_but(capabilities_for(settings.kernel))) say(*refusal);
}

void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace hookline
