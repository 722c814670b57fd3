#include "outputs/top/process_table.h"

#include <algorithm>
#include <span>

namespace hookline::top {
namespace {

constexpr size_t plain_history = 20;

// The order in which the width is spent. A step with no width takes all that the column needs.
struct Step {
  Column column;
  size_t width = 0;
  bool loosens_first = false;
};

constexpr std::array<Step, 30> steps{{
    {Column::pid},         {Column::command, 10}, {Column::stopped},
    {Column::notes, 7},    {Column::p99},         {Column::command, 14},
    {Column::service, 10}, {Column::verdict},     {Column::heap},
    {Column::history, 8},  {Column::loads},       {Column::p50},
    {Column::pauses},      {Column::history, 10}, {Column::command, 16},
    {Column::max},         {Column::runtime},     {Column::events},
    {Column::command, 24}, {Column::service, 20}, {Column::notes, 12},
    {Column::history, 16}, {Column::container},   {Column::watched, 0, true},
    {Column::command, 40}, {Column::notes},       {Column::history, 60},
    {Column::command},     {Column::service},     {Column::history, History::least_intervals},
}};

size_t index_of(Column column) { return static_cast<size_t>(column); }

bool is_elastic(Column column) {
  return column == Column::command || column == Column::service || column == Column::history ||
         column == Column::notes;
}

std::vector<Span> cells_of(const Listed& listed, size_t history, Charset charset) {
  std::vector<Span> cells;
  cells.reserve(column_rules.size());
  for (const ColumnRule& rule : column_rules)
    cells.push_back(cell_of(listed, rule.column, history, charset));
  return cells;
}

bool is_of_use(const View& view, Column column) {
  const auto& processes = view.frame().processes;
  const auto has_it = [column](const auto& process) { return has_column(*process, column); };
  return std::ranges::any_of(processes, has_it) || (processes.empty() && !is_optional(column));
}

Grid grid_for(const View& view, size_t width) {
  const Charset charset = view.settings().charset;
  Grid needs;
  Grid grid{.places = {}, .charset = charset};
  for (const ColumnRule& rule : column_rules) {
    needs.places.push_back({rule.least_width});
    grid.places.push_back({0, rule.is_left});
  }
  for (const Listed& listed : view.listing()) needs.hold(cells_of(listed, 0, charset));
  needs.places[index_of(Column::history)].width = History::least_intervals;
  // Or the columns would move as a filter is typed.
  for (const auto& process : view.frame().processes)
    needs.hold({{},
                cell_of({process, {}}, Column::command, 0, charset),
                cell_of({process, {}}, Column::service, 0, charset)});

  const auto take = [&](Column column, size_t most) {
    const size_t need = needs.places[index_of(column)].width;
    const size_t wanted = most == 0 ? need : std::min(most, need);
    grid.add(index_of(column), wanted, width);
    grid.widen(index_of(column), wanted, width);
  };
  const Column sort = view.query().sort;
  take(sort, is_elastic(sort) ? rule_of(sort).least_width : 0);
  for (const Step& step : steps) {
    if (step.loosens_first) grid.loosen(width);
    if (is_of_use(view, step.column)) take(step.column, step.width);
  }
  return grid;
}

// Whole words, and a + for those that are left out.
std::string brief_notes(std::string notes, size_t width) {
  if (notes.size() <= width) return notes;
  const size_t comma = notes.rfind(',', width - 1);
  return comma == std::string::npos ? notes.substr(0, notes.find(',')) : notes.erase(comma) + '+';
}

}  // namespace

Lines process_table(const View& view, Scroll scroll, size_t width) {
  const Charset charset = view.settings().charset;
  const Grid grid = grid_for(view, width);
  std::vector<Span> titles;
  titles.reserve(column_rules.size());
  for (const ColumnRule& rule : column_rules) {
    titles.push_back(heading_of(rule.title, rule.is_left, rule.column == view.query().sort,
                                rule.rises != view.query().is_reversed, charset));
  }
  Lines lines{grid.line(titles)};
  lines[0].spans.push_back({std::string(width, ' '), Style::heading});

  const size_t history = grid.places[index_of(Column::history)].width;
  const size_t last = std::min(view.listing().size(), scroll.first + scroll.height);
  for (size_t at = scroll.first; at < last; ++at) {
    const Listed& listed = view.listing()[at];
    std::vector<Span> cells = cells_of(listed, history, charset);
    std::string& chart = cells[index_of(Column::history)].text;
    if (has_column(*listed.process, Column::history)) chart = fit(chart, history, false, charset);
    std::string& notes = cells[index_of(Column::notes)].text;
    notes = brief_notes(notes, grid.places[index_of(Column::notes)].width);
    for (Span& cell : cells) {
      if (listed.process->has_ended && &cell.text != &notes) cell.style = Style::faint;
    }
    lines.push_back(grid.line(cells));
    lines.back().is_selected = at == view.cursor();
  }
  return lines;
}

Lines plain_process_table(const View& view) {
  const Charset charset = view.settings().charset;
  // These come and go, so they stand where they move no other figure.
  constexpr std::array at_end{Column::heap, Column::verdict, Column::service};
  std::vector<Column> columns;
  for (const ColumnRule& rule : column_rules) {
    if (rule.column != Column::command && std::ranges::count(at_end, rule.column) == 0)
      columns.push_back(rule.column);
  }
  for (const Column column : at_end) {
    if (is_of_use(view, column)) columns.push_back(column);
  }
  Grid grid{.places = {}, .gap = 2, .charset = charset};
  std::vector<std::vector<Span>> rows(1);
  for (const Column column : columns) {
    grid.places.push_back({0, rule_of(column).is_left});
    rows[0].push_back({std::string{rule_of(column).title}});
  }
  for (const Listed& listed : view.listing()) {
    std::vector<Span>& cells = rows.emplace_back();
    for (const Column column : columns) {
      cells.push_back(cell_of(listed, column, plain_history, charset));
      if (cells.back().text.empty()) cells.back().text.push_back('-');
      std::ranges::replace(cells.back().text, ' ', '_');  // a service's name may have spaces
    }
  }
  for (const auto& cells : rows) grid.hold(cells);
  Lines lines;
  for (const auto& cells : rows) {
    const Span command =
        lines.empty() ? Span{std::string{rule_of(Column::command).title}}
                      : cell_of(view.listing()[lines.size() - 1], Column::command, 0, charset);
    lines.push_back(grid.line(cells));
    lines.back().spans.push_back({"  " + command.text});
  }
  return lines;
}

}  // namespace hookline::top
