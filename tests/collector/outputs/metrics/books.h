// What the tests of `serve`'s metrics share.
#pragma once

#include "outputs/metrics/ledger.h"
#include "outputs/metrics/prometheus.h"

namespace hookline::metrics_test {

using namespace std::chrono_literals;

inline std::string render_prometheus(const Metrics& metrics) {
  std::string text;
  write_prometheus(metrics, [&text](std::string_view piece) { text += piece; });
  return text;
}

inline Observation ticks(std::uint64_t process, std::uint64_t count, Phase phase = Phase::running) {
  Observation seen{process, process, phase, {static_cast<int>(process), "shop", "hookline"}};
  seen.report.rows = {{"app.tick", {}, count}};
  return seen;
}

inline const Reader curl;
inline const Reader prometheus = Reader::scraper_with(10s);

// Drives a ledger as `serve` does, on a clock of its own.
struct Books {
  explicit Books(LedgerSettings settings = {}) : ledger{std::move(settings)} {}

  Metrics read(const std::vector<Observation>& alive, Nanoseconds later = 1s,
               const Reader& reader = curl) {
    now += later;
    for (const Observation& seen : alive) ledger.account(seen, now);
    ledger.settle(now);
    return ledger.read(reader, now);
  }

  std::string text(const std::vector<Observation>& alive, Nanoseconds later = 1s,
                   const Reader& reader = curl) {
    return render_prometheus(read(alive, later, reader));
  }

  void end(const Observation& seen) { ledger.account(seen, now += 1ms); }

  Ledger ledger;
  Clock::time_point now{1h};
};

// A process whose methods each take a microsecond a call, unless they are told otherwise.
struct Caller {
  void call(const std::string& method, std::uint64_t calls, std::uint64_t each_ns = 1000) {
    Row& row = rows.try_emplace(method, Row{"method", {{"method", method}}}).first->second;
    row.add({"method", {}, calls, Durations{calls * each_ns, 0, {}}, {}, calls * each_ns});
    made += calls;
  }

  [[nodiscard]] Observation seen(std::uint64_t process = 7) const {
    Observation seen = ticks(process, 0);
    for (const auto& [method, row] : rows) seen.report.rows.push_back(row);
    return seen;
  }

  std::map<std::string, Row> rows;
  std::uint64_t made = 0;
};

inline std::map<Labels, double> values_of(const Metrics& metrics, const std::string& name) {
  std::map<Labels, double> values;
  for (const Metric& metric : metrics) {
    for (const Point& point : metric.points) {
      if (metric.name == name) values[point.labels] += point.value;
    }
  }
  return values;
}

}  // namespace hookline::metrics_test
