#include "model/stopped_time.h"

#include <algorithm>

#include "model/figures.h"

namespace hookline {

std::optional<Row> sum_of_pauses(std::span<const Row> rows) {
  std::optional<Row> sum;
  for (const Row& row : rows) {
    if (!is_pause(row.kind())) continue;
    if (!sum) sum = Row{.name = stopped_time, .source = row.source};
    sum->add(row);
  }
  return sum;
}

std::optional<std::uint64_t> polled_stopped_ns(const ProcessReport& process) {
  if (std::ranges::any_of(process.rows, is_pause, &Row::kind)) return std::nullopt;
  return process.polled_stopped_ns;
}

double polled_share(std::uint64_t stopped_ns, double watched_seconds) {
  return std::min(1.0, in_seconds(stopped_ns) / watched_seconds);
}

std::optional<EventKind> unwatched_pause(bool has_vm_pauses, std::span<const Row> rows) {
  const auto lacks = [rows](EventKind event) {
    return std::ranges::find(rows, event, &Row::kind) == rows.end();
  };
  if (lacks(EventKind::gc_pause)) return EventKind::gc_pause;
  if (has_vm_pauses && lacks(EventKind::vm_pause)) return EventKind::vm_pause;
  return std::nullopt;
}

std::optional<double> paused_share(const ProcessReport& process) {
  if (const auto polled_ns = polled_stopped_ns(process); polled_ns && process.seconds > 0)
    return polled_share(capped_sum(*polled_ns, process.lost.cut_stopped.total_ns), process.seconds);
  const std::optional<Row> pauses = sum_of_pauses(process.rows);
  if (!pauses || process.seconds <= 0) return std::nullopt;
  const std::optional<double> seconds = figures_of(*pauses, process.seconds).seconds;
  const std::uint64_t cut_ns = process.lost.cut_stopped.total_ns;
  if (!seconds && cut_ns == 0) return std::nullopt;
  return (seconds.value_or(0) + in_seconds(cut_ns)) / process.seconds;
}

std::optional<double> stopped_fraction(const ProcessReport& process) {
  if (const auto polled_ns = polled_stopped_ns(process))
    return process.seconds > 0 ? std::optional{polled_share(*polled_ns, process.seconds)}
                               : std::nullopt;
  const std::optional<Row> pauses = sum_of_pauses(process.rows);
  if (!pauses || unwatched_pause(process.has_vm_pauses, process.rows)) return std::nullopt;
  return figures_of(*pauses, process.seconds).share;
}

bool is_stopped_time_whole(const ProcessReport& process) {
  // What the probes missed may have been pauses. Polled time does not depend on them.
  const bool may_lack_pauses =
      process.lost.unwatched.value_or(0) != 0 && !polled_stopped_ns(process);
  return stopped_fraction(process) && process.lost.cut_pauses == 0 && !may_lack_pauses &&
         !sum_of_pauses(process.rows).value_or(Row{}).timed_fraction();
}

}  // namespace hookline
