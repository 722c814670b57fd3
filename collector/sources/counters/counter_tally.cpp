#include "sources/counters/counter_tally.h"

#include <algorithm>

#include "base/error.h"
#include "model/merge.h"

namespace hookline {
namespace {

using Total = CounterValues::Total;

void add_gain(std::optional<std::uint64_t>& sum, std::optional<std::uint64_t> now,
              std::uint64_t before) {
  if (!now) return;
  if (*now < before) throw Error{"a counter has gone down"};
  sum = capped_sum(sum.value_or(0), *now - before);
}

}  // namespace

void CounterTally::add(const CounterValues& values) {
  last_.resize(values.totals.size(), {EventKind::other, "", 0});
  for (size_t at = 0; at < values.totals.size(); ++at) {
    const Total& now = values.totals[at];
    auto sum = std::ranges::find_if(gained_, [&now](const Total& known) {
      return known.event == now.event && known.collector == now.collector;
    });
    if (sum == gained_.end()) sum = gained_.insert(sum, {now.event, now.collector, 0});
    std::optional count{sum->count};
    add_gain(count, now.count, last_[at].count);
    sum->count = count.value_or(0);
    add_gain(sum->nanoseconds, now.nanoseconds, last_[at].nanoseconds.value_or(0));
    last_[at] = now;
  }
  add_gain(stopped_ns_, values.stopped_ns, last_stopped_ns_);
  last_stopped_ns_ = values.stopped_ns.value_or(0);

  for (const CounterValues::Level& now : values.levels) {
    const auto level = std::ranges::find_if(levels_, [&now](const Level& known) {
      return known.gauge == now.gauge && known.pool == now.pool;
    });
    level == levels_.end()
        ? levels_.push_back({now.gauge, now.pool, {.name = "", .last = now.value}})
        : level->figures.add_reading(now.value);
  }
}

void CounterTally::restart() {
  for (Total& total : gained_) {
    total.count = 0;
    if (total.nanoseconds) total.nanoseconds = 0;
  }
  if (stopped_ns_) stopped_ns_ = 0;
  levels_.clear();
}

std::vector<Row> CounterTally::rows() const {
  std::vector<Row> rows;
  for (const auto& [event, collector, count, nanoseconds] : gained_) {
    Row& row = rows.emplace_back(
        Row{.name = std::string{name_of(event)}, .count = count, .source = RowSource::counter});
    if (!collector.empty() && count != 0) row.labels = {{"collector", std::string{collector}}};
    // Time with no count is that of a span that began before the watch.
    if (nanoseconds)
      row.durations = Durations{.total_ns = count != 0 ? *nanoseconds : 0, .histogram = {}};
  }
  consolidate(rows);
  return rows;
}

std::vector<Gauge> CounterTally::gauges() const {
  std::vector<Gauge> gauges;
  for (const auto& [name, pool, figures] : levels_) {
    Gauge& gauge = gauges.emplace_back(figures);
    gauge.name = name;
    if (!pool.empty()) gauge.labels = {{"pool", std::string{pool}}};
  }
  std::ranges::stable_sort(gauges, {}, [](const Gauge& gauge) {
    return std::ranges::find(standard_gauges, gauge.name);
  });
  return gauges;
}

}  // namespace hookline
