// What the tests of top share.
#pragma once

#include "outputs/top/board.h"
#include "support.h"

namespace hookline::top {

// The counters of a runtime, as a session would read them.
struct Pauser {
  explicit Pauser(int pid = 1, std::string command = "vm")
      : report{.pid = pid,
               .command = std::move(command),
               .runtime = "hookline",
               .rows = {{.name = "gc_pause", .durations = Durations{}}, {.name = "class_load"}}} {}

  void begin() { ++report.rows[0].count; }
  void end(double seconds) {
    const auto nanoseconds = static_cast<std::uint64_t>(seconds * 1e9);
    report.rows[0].add(
        {.name = "", .durations = Durations{nanoseconds, nanoseconds, {{nanoseconds, 1}}}});
  }
  void pause(double seconds) { begin(), end(seconds); }
  void tick(int seconds = 1) {
    for (; seconds > 0; --seconds) {
      ++report.seconds;
      history.add(report, 10);
    }
  }
  Observation seen(Phase phase = Phase::running) {
    ++report.seconds;
    return {static_cast<std::uint64_t>(report.pid), 1, phase, report};
  }

  ProcessReport report;
  History history;
};

// A JVM whose own counters are polled.
inline Pauser polled_jvm(int pid, std::int64_t heap_bytes) {
  Pauser jvm{pid, "java"};
  jvm.report.has_vm_pauses = true;
  jvm.report.polled_stopped_ns = 250'000'000;
  jvm.report.rows = {{"gc", {{"collector", "Copy"}}, 4, Durations{200'000'000, 0, {}}},
                     {"class_load", {}, 30}};
  for (Row& row : jvm.report.rows) row.source = RowSource::counter;
  jvm.report.gauges = {{"heap_used_bytes", {}, heap_bytes, 512, heap_bytes},
                       {"heap_used_bytes", {{"pool", "Eden"}}, 300, 100, 400},
                       {"threads", {}, 12, 9, 1500}};
  return jvm;
}

}  // namespace hookline::top
