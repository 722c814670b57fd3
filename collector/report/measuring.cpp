#include "report/measuring.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "report/cells.h"
#include "report/figures.h"

namespace hookline {
namespace {

bool has_label(const Row& row, const std::pair<std::string, std::string>& wanted) {
  return std::ranges::any_of(row.labels, [&wanted](const auto& label) {
    return label.first == wanted.first &&
           (label.second == wanted.second || glob_matches(wanted.second, label.second));
  });
}

Measured explain_no_row(const FailCondition& condition, std::span<const Row> rows) {
  std::map<std::string, std::set<std::string>> values;
  for (const Row& row : rows) {
    for (const auto& [name, value] : row.labels) values[name].insert(value);
  }
  std::set<std::string> names;
  for (const auto& [name, unused] : values) names.insert(name);
  std::string hint;
  for (const auto& [name, value] : condition.selector) {
    if (!values.contains(name)) {
      return {Found::misfit, 0,
              fmt::format("{} has no label '{}'{}", condition.event, name,
                          name == "class" ? " (record it with --classes)" : offer(name, names))};
    }
    if (hint.empty() && !values[name].contains(value)) hint = offer(value, values[name]);
  }
  return {Found::no_row, 0, fmt::format("no {} had these labels{}", condition.event, hint)};
}

Measured measure_sum(const FailCondition& condition, const Row& total) {
  if (const auto sum = total.sums.find(condition.field); sum != total.sums.end())
    return {Found::known, static_cast<double>(sum->second)};
  std::set<std::string> fields;
  for (const auto& [field, sum] : total.sums) fields.insert(field);
  return {Found::misfit, 0,
          fmt::format("{} has no sum '{}'{}", condition.event, condition.field,
                      offer(condition.field, fields))};
}

Measured measure_rows(const FailCondition& condition, std::span<const Row> rows, double seconds) {
  const Row total = sum_of_rows(rows);
  const RowFigures figures = figures_of_sum(rows, seconds);
  const auto known = [](const std::optional<double>& value, const char* why_not) {
    return value ? Measured{Found::known, *value} : Measured{Found::unknown, 0, why_not};
  };
  const char* const no_watch = "it was watched for no time";
  if (condition.measure == Asked::count) return {Found::known, static_cast<double>(total.count)};
  if (condition.measure == Asked::rate) return known(figures.rate, no_watch);
  if (condition.measure == Asked::sum) return measure_sum(condition, total);
  if (!total.durations)
    return {Found::misfit, 0, condition.event + " has no duration; test its count or its rate"};
  if (condition.measure == Asked::self && !total.self_ns)
    return {Found::misfit, 0, condition.event + " has no self time; test its total"};
  if (total.count == 0) return {Found::known};
  if (!figures.max_seconds) return {Found::unknown, 0, "none of its spans was timed"};
  if (condition.measure == Asked::max) return {Found::known, *figures.max_seconds};
  if (condition.measure == Asked::self) return known(figures.self_seconds, "");
  if (condition.measure == Asked::percentile) {
    return known(total.durations->percentile(condition.percent),
                 "the report has no histograms, so it knows only p50 and p99 of single rows; pick "
                 "one by its labels, test max, or record it anew");
  }
  if (condition.measure == Asked::share && figures.seconds) return known(figures.share, no_watch);
  return known(figures.seconds,
               "one method's total includes another's; test self, or pick one with {method=NAME}");
}

// Whatever was not seen could only have added to a count, a total or a maximum.
Measured as_partial(const FailCondition& condition, const Measured& measured, std::string why) {
  const bool only_grows = condition.measure != Asked::rate && condition.measure != Asked::share &&
                          condition.measure != Asked::sum && condition.measure != Asked::percentile;
  return {only_grows && measured.kind == Found::known ? Found::at_least : Found::unknown,
          measured.value, std::move(why)};
}

}  // namespace

std::string offer(const std::string& typed, const std::set<std::string>& names) {
  const std::string nearest = hint_at_nearest(typed, {names.begin(), names.end()});
  return nearest.empty() && !names.empty() && names.size() <= 12
             ? fmt::format(" (there is {})", fmt::join(names, ", "))
             : nearest;
}

Measured measure(const FailCondition& condition, std::span<const Row> all, double seconds) {
  const std::vector<std::span<const Row>> events = rows_by_event(all);
  const auto event = std::ranges::find(
      events, condition.event, [](auto rows) -> auto& { return rows[0].name; });
  if (event == events.end()) return {Found::not_watched};
  const Row total = sum_of_rows(*event);
  Measured measured = measure_rows(condition, *event, seconds);
  if (measured.kind == Found::misfit) return measured;

  const auto is_selected = [&condition](const Row& row) {
    return std::ranges::all_of(condition.selector,
                               [&row](const auto& label) { return has_label(row, label); });
  };
  std::vector<Row> rows;
  std::ranges::copy_if(*event, std::back_inserter(rows), is_selected);
  if (total.count == 0 && condition.event == "method")
    return {Found::unknown, 0,
            "no call at all was seen, so the runtime's switch may have been off"};
  if (total.count == 0) {
    measured = {Found::no_event, 0, fmt::format("no {} occurred", condition.event)};
  } else if (rows.empty()) {
    measured = explain_no_row(condition, *event);
    if (measured.kind == Found::misfit) return measured;
  } else if (!condition.selector.empty()) {
    measured = measure_rows(condition, rows, seconds);
  }

  // A share of the time is a fair sample for a percentile.
  if (total.observed_fraction &&
      (condition.measure != Asked::percentile || measured.kind != Found::known)) {
    return as_partial(
        condition, measured,
        fmt::format("it was observed for only {} of the time; record it with --max-overhead off",
                    format_share(*total.observed_fraction)));
  }
  if (std::ranges::any_of(*event, [&](const Row& row) {
        return has_label(row, {"overflow", "true"}) && !is_selected(row);
      }))
    return as_partial(condition, measured,
                      "its overflow row may hold more with these labels; raise --max-rows");
  return measured;
}

}  // namespace hookline
