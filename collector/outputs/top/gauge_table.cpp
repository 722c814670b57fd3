#include "outputs/top/gauge_table.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/runs.h"
#include "outputs/text/cells.h"
#include "outputs/top/grid.h"
#include "outputs/top/listing.h"

namespace hookline::top {
namespace {

constexpr size_t max_parts_shown = 8;  // of one gauge, unless there is a filter
constexpr size_t max_parts_matched = 500;

std::vector<Span> gauge_cells(Span title, const Gauge& gauge) {
  return {std::move(title),
          {brief_level(gauge, gauge.last)},
          {brief_level(gauge, gauge.min)},
          {brief_level(gauge, gauge.max)}};
}

// `gauges` have one name. Their first line has figures only if one of them has no labels.
void add_gauge(std::vector<std::vector<Span>>& rows, std::span<const Gauge> gauges,
               std::string_view match, Charset charset) {
  const Gauge& first = gauges.front();
  const bool is_named = contains_text(first.name, match);
  const size_t most = match.empty() ? max_parts_shown : max_parts_matched;
  std::vector<std::vector<Span>> parts;
  size_t left_out = 0;
  for (const Gauge& part : gauges.subspan(first.labels.empty() ? 1 : 0)) {
    const std::string labels = describe_labels(part);
    if (!is_named && !contains_text(labels, match)) continue;
    if (parts.size() == most) {
      ++left_out;
    } else {
      parts.push_back(gauge_cells({"  " + legible(labels, charset)}, part));
    }
  }
  if (!is_named && parts.empty()) return;
  const Span title{legible(first.name, charset), Style::strong};
  rows.push_back(first.labels.empty() ? gauge_cells(title, first) : std::vector{title});
  rows.insert(rows.end(), parts.begin(), parts.end());
  if (left_out != 0)
    rows.push_back({{fmt::format("  {} more: press /", with_commas(left_out)), Style::faint}});
}

}  // namespace

Lines gauge_table(std::span<const Gauge> gauges, std::string_view match, size_t width,
                  Charset charset) {
  std::vector<std::vector<Span>> rows(1);
  for (const char* title : {"GAUGE", "LAST", "MIN", "MAX"})
    rows[0].push_back({title, Style::heading});
  for (const auto same : runs_by(gauges, &Gauge::name)) add_gauge(rows, same, match, charset);
  if (rows.size() == 1) return {};

  Grid needs{std::vector<Grid::Place>(rows[0].size())};
  for (const auto& cells : rows) needs.hold(cells);
  Grid grid{{{0, true}, {}, {}, {}}, 1, charset};
  grid.add(0, std::min(needs.places[0].width, width / 2 + 1), width);
  for (const size_t column : {1U, 3U, 2U}) grid.add(column, needs.places[column].width, width);
  grid.widen(0, needs.places[0].width, width);
  grid.loosen(width);
  Lines lines;
  for (const auto& cells : rows) lines.push_back(grid.line(cells));
  lines[0].spans.push_back({std::string(width, ' '), Style::heading});
  return lines;
}

}  // namespace hookline::top
