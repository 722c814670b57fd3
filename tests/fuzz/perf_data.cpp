// A JVM's performance counters: the input's first half is their block, and its second half is what
// that has become by the next poll.
#include <algorithm>

#include "fuzzing.h"
#include "runtimes/hotspot/perf_counters.h"
#include "sources/counters/counter_tally.h"

namespace hookline::fuzz {

void perf_data(std::string_view input) {
  const auto process = unless_refused([input] {
    ProcessReport report{1, "java", "hotspot", {}, 1};
    const size_t size = hotspot::perf_bytes_in_use(input).value_or(0);
    require(size <= hotspot::max_perf_bytes, "a block is within the limit");
    if (size == 0 || size > input.size() / 2 || !hotspot::has_started(input.substr(0, size)))
      return report;

    hotspot::PerfCounters counters{input.substr(0, size)};
    CounterValues values;
    CounterTally tally;
    for (const size_t start : {size_t{0}, input.size() / 2}) {
      counters.read(input.substr(start, size), values);
      tally.add(values);
    }
    report.rows = tally.rows();
    report.gauges = tally.gauges();
    report.polled_stopped_ns =
        std::min<std::uint64_t>(tally.stopped_ns().value_or(0), 1'000'000'000);
    report.runtime_version = counters.facts().version;
    return report;
  });
  if (!process) return;
  for (const Gauge& gauge : process->gauges)
    require(0 <= gauge.min && gauge.min <= gauge.last && gauge.last <= gauge.max,
            "a gauge's figures are in order", gauge.name);
  check_table_and_json({.seconds = 1, .backend = "none", .processes = {*process}, .notices = {}});
}

}  // namespace hookline::fuzz
