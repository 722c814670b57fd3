// Reports of a JVM that was read from its own counters, for the tests of each output.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "model/snapshot.h"

namespace hookline::polled {

constexpr std::int64_t mib = 1 << 20;
constexpr std::uint64_t ms = 1'000'000;

inline Row spans(std::string name, Labels labels, std::uint64_t count, std::uint64_t total_ms) {
  return {.name = std::move(name),
          .labels = std::move(labels),
          .count = count,
          .durations = Durations{total_ms * ms, 0, {}},
          .source = RowSource::counter};
}

// It was watched for 10 s, and stopped for 500 ms.
inline ProcessReport jvm(int pid = 7, std::int64_t kept_mib = 189) {
  ProcessReport process{pid, "java Shop", "hotspot", {}, 10};
  process.rows = {spans("gc", {{"collector", "young"}}, 40, 300),
                  spans("gc", {{"collector", "old"}}, 1, 100),
                  {.name = "class_load", .count = 900, .source = RowSource::counter}};
  process.has_vm_pauses = true;
  process.gauges = {{"heap_used_bytes", {}, 300 * mib, 20 * mib, 400 * mib},
                    {"heap_used_bytes", {{"pool", "eden"}}, 100 * mib, 0, 250 * mib},
                    {"heap_used_bytes", {{"pool", "old"}}, 200 * mib, 10 * mib, 200 * mib},
                    {"heap_after_gc_bytes", {}, kept_mib * mib, 7 * mib, kept_mib * mib},
                    {"heap_limit_bytes", {}, 1024 * mib},
                    {"threads", {}, 1200, 12, 1500}};
  process.polled_stopped_ns = 500 * ms;
  process.runtime_version = "21.0.4";
  return process;
}

// The same command with probes and no gauges. It was stopped twice, for 750 ms each time.
inline ProcessReport probed_jvm(int pid = 8) {
  const Durations two{1500 * ms, 750 * ms, {{750 * ms, 2}}};
  ProcessReport process{pid, "java Shop", "hotspot", {}, 10};
  process.rows = {{"gc", {{"collector", "young"}}, 2, two},
                  {"gc_pause", {}, 2, two},
                  {"vm_pause", {}, 0, Durations{}}};
  process.has_vm_pauses = true;
  return process;
}

inline Snapshot report(std::vector<ProcessReport> processes = {jvm()}) {
  return {10, "none", std::move(processes), {}};
}

}  // namespace hookline::polled
