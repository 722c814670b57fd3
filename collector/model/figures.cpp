#include "model/figures.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/runs.h"

namespace hookline {

Row sum_of_rows(std::span<const Row> rows) {
  Row total;
  if (!rows.empty()) total.source = rows.front().source;
  for (const Row& row : rows) total.add(row);
  return total;
}

RowFigures figures_of(const Row& row, double watched_seconds) {
  RowFigures figures{.count = row.count,
                     .sums = row.sums,
                     .is_estimate = row.is_estimate(),
                     .observed_fraction = row.observed_fraction};
  const bool is_timed = row.durations && row.durations->samples() != 0;
  if (row.durations && (is_timed || row.only_in_total() != 0 || row.count == 0))
    figures.seconds = row.durations->total_seconds();
  if (row.self_ns && (figures.seconds || *row.self_ns != 0))
    figures.self_seconds = in_seconds(*row.self_ns);
  if (row.durations && is_timed) {
    figures.p50_seconds = row.durations->percentile(50);
    figures.p99_seconds = row.durations->percentile(99);
    figures.max_seconds = row.durations->max_seconds();
  }
  // A program runs at another speed while it is observed, so the rest of the time is unknown.
  if (watched_seconds > 0 && !row.observed_fraction) {
    figures.rate = static_cast<double>(row.count) / watched_seconds;
    if (figures.seconds) figures.share = *figures.seconds / watched_seconds;
  }
  return figures;
}

RowFigures figures_of_sum(std::span<const Row> rows, double watched_seconds) {
  const Row total = sum_of_rows(rows);
  RowFigures figures = figures_of(total, watched_seconds);
  if (total.self_ns && rows.size() > 1) figures.seconds = figures.share = std::nullopt;
  return figures;
}

std::vector<std::span<const Row>> rows_by_event(std::span<const Row> rows) {
  return runs_by(rows, &Row::name);
}

double relative_change(double before, double after) {
  if (before == after) return 0;
  if (before == 0) return std::copysign(std::numeric_limits<double>::infinity(), after);
  return (after - before) / std::abs(before);
}

std::optional<Row> event_total(const std::vector<Row>& rows, std::string_view event) {
  std::optional<Row> total;
  for (const Row& row : rows) {
    if (row.name == event) (total ? *total : total.emplace()).add(row);
  }
  return total;
}

}  // namespace hookline
