#include "outputs/checks/measuring_gauges.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace hookline {
namespace {

std::string explain_no_gauge(const FailCondition& condition, const Watched& watched) {
  SeenLabels seen;
  for (const Gauge& gauge : watched.gauges) {
    if (gauge.name == condition.event) seen.add(gauge.labels);
  }
  if (condition.selector.empty() && !seen.names.empty()) {
    return fmt::format("{0} was read only with labels; select some, or each with {0}{{{1}=*}}",
                       condition.event, *seen.names.begin());
  }
  return seen.explain_no_match(condition).why;
}

std::string explain_missing_readings(const Gauge& gauge, const Watched& watched) {
  if (std::ranges::binary_search(watched.partial_gauges, key_of(gauge)))
    return "not every process of this command has the gauge";
  // A gauge's readings may come from a probe, and a process does not say which hits it lost.
  if (watched.lost.map_full != 0 || watched.lost.unreadable_string != 0 ||
      watched.lost.unwatched.value_or(0) != 0)
    return "it lost events that may have been readings; see its losses";
  return "";
}

// A reading that is missing may have been the highest, the lowest or the last.
Measured measure_level(Asked asked, const Gauge& gauge, const std::string& blindness) {
  const auto level = static_cast<double>(asked == Asked::max   ? gauge.max
                                         : asked == Asked::min ? gauge.min
                                                               : gauge.last);
  if (gauge.is_upper_bound) {
    if (!blindness.empty()) return {.kind = Found::unknown, .why = blindness, .seen = level};
    return {Found::figure, "its readings may be too high [high_gauge]", 0, level, level};
  }
  if (blindness.empty()) return {Found::figure, "", level, level, level};
  if (asked == Asked::max && level >= 0) return {Found::figure, blindness, level, HUGE_VAL, level};
  if (asked == Asked::min && level > 0 && is_standard_gauge(gauge.name))
    return {Found::figure, blindness, 0, level, level};
  return {.kind = Found::unknown, .why = blindness, .seen = level};
}

}  // namespace

std::map<Labels, Measured> measure_gauges(const FailCondition& condition, const Watched& watched,
                                          const std::string& blindness) {
  std::map<Labels, Measured> levels;
  for (const Gauge& gauge : watched.gauges) {
    if (gauge.name != condition.event || gauge.labels.empty() != condition.selector.empty() ||
        !condition.selects(gauge.labels))
      continue;
    levels.emplace(
        key_of(gauge).second,
        measure_level(condition.measure, gauge,
                      blindness.empty() ? explain_missing_readings(gauge, watched) : blindness));
  }
  if (levels.empty())
    levels.emplace(Labels{}, Measured{Found::unknown, explain_no_gauge(condition, watched)});
  return levels;
}

}  // namespace hookline
