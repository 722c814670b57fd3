// The figures of a row that a comparison shows and a condition tests. One that cannot be known is
// absent.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/snapshot.h"

namespace hookline {

struct RowFigures {
  std::uint64_t count = 0;
  std::optional<double> rate{};   // each second
  std::optional<double> share{};  // of the time watched
  std::optional<double> seconds{};
  std::optional<double> self_seconds{};
  std::optional<double> p50_seconds{};
  std::optional<double> p99_seconds{};
  std::optional<double> max_seconds{};
  std::map<std::string, std::int64_t> sums{};
  bool is_estimate = false;  // the times are
  std::optional<double> observed_fraction{};
  bool has_count = true;  // polled stopped time has none
};

Row sum_of_rows(std::span<const Row> rows);

RowFigures figures_of(const Row& row, double watched_seconds);

// One method's total includes another's, so of several methods only the self times add up.
RowFigures figures_of_sum(std::span<const Row> rows, double watched_seconds);

// The sum of a process's rows of one event, if it was watched.
std::optional<Row> event_total(const std::vector<Row>& rows, std::string_view event);

// A process's rows, split by event.
std::vector<std::span<const Row>> rows_by_event(std::span<const Row> rows);

// 0.1 for a tenth more. It is infinite from zero to anything else.
double relative_change(double before, double after);

}  // namespace hookline
