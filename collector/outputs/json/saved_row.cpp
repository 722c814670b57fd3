#include "outputs/json/saved_row.h"

#include <algorithm>
#include <cmath>

#include "model/wholeness.h"
#include "outputs/json/json_shape.h"

namespace hookline {

std::uint64_t SavedRow::stated_timed() const {
  return static_cast<std::uint64_t>(
      std::roundl(timed_fraction.value_or(1) * static_cast<long double>(row.count)));
}

// It does not if someone edited them, and then they are what was meant.
bool SavedRow::agrees_with_stated_figures(const Durations& durations) const {
  const auto near = [](double a, double b) { return std::abs(a - b) <= 1e-9 * b; };
  const auto agrees = [&](const std::optional<std::uint64_t>& stated, unsigned percent) {
    return !stated || near(durations.percentile_seconds(percent), in_seconds(*stated));
  };
  return agrees(p50_ns, 50) && agrees(p99_ns, 99) &&
         near(static_cast<double>(std::min(durations.timed(), row.count)),
              timed_fraction.value_or(1) * static_cast<double>(row.count));
}

bool SavedRow::tells_single_durations() const {
  return p50_ns || p99_ns || max_ns || !histogram.empty();
}

RowSource SavedRow::source() const {
  if (path == "lane" || path == "uprobe") return RowSource::uprobe;
  if (path == "events") return RowSource::events;
  // A polled row is taken to be exact, so one that says more about its times is not called polled.
  const bool is_bare = !tells_single_durations() && timed_fraction.value_or(1) == 1 && !sampled;
  return path == "counter" && is_bare ? RowSource::counter : RowSource::unknown;
}

Row SavedRow::finish() {
  row.source = source();
  if (path == "lane") row.trapped = trapped.value_or(0);
  if (path.empty()) row.trapped = trapped;
  if (!total_ns) {
    if (p50_ns || p99_ns || max_ns) throw WrongJsonValue{"lacks \"seconds\""};
    return std::move(row);
  }
  const bool has_only_total =
      (is_total_only || path == "counter" || path == "events") && !tells_single_durations();
  const bool is_timed =
      !has_only_total && (!histogram.empty() || (stated_timed() != 0 && (max_ns || !sampled)));
  if (is_timed && !max_ns) throw WrongJsonValue{"lacks \"max_seconds\""};
  Durations& durations = row.durations.emplace(
      Durations{*total_ns, max_ns.value_or(0), std::move(histogram), sampled});
  if (is_timed && (durations.histogram.empty() || !agrees_with_stated_figures(durations))) {
    durations.histogram.clear();
    durations.stated = {stated_timed(), p50_ns, p99_ns};
    if (sampled) durations.sampled = stated_timed();
  }
  if (has_only_total) durations.only_in_total = sampled ? row.count : stated_timed();
  if (durations.samples() == 0) durations.max_ns = 0;
  durations.open_at_exit = {std::min(open_at_exit.count, count_untimed(row)), open_at_exit.max_ns};
  return std::move(row);
}

}  // namespace hookline
