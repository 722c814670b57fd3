#include "outputs/top/process_page.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <tuple>

#include "model/call_tree.h"
#include "model/figures.h"
#include "model/wholeness.h"
#include "outputs/text/cells.h"
#include "outputs/top/gauge_table.h"
#include "outputs/top/grid.h"
#include "outputs/top/remarks.h"
#include "outputs/top/slow_pause_lines.h"

namespace hookline::top {
namespace {

constexpr size_t max_labels_shown = 8;  // of one event, unless there is a filter
constexpr size_t max_rows_shown = 500;
constexpr size_t least_name_width = 24;

// The cells of a line follow RowColumn, and then comes one for remarks.
constexpr std::array<std::string_view, 9> row_titles{"",    "COUNT", "NOW", "SELF", "TOTAL",
                                                     "P50", "P99",   "MAX", ""};
constexpr size_t remarks_cell = row_titles.size() - 1;

using CellLines = std::vector<std::vector<Span>>;

struct Item {
  std::string name;
  const Row* row;
  std::uint64_t gain;  // in the latest interval
  double value = 0;
};

bool is_timed(const Row& row) { return row.durations && !row.durations->histogram.empty(); }

void append(Lines& lines, const Lines& more) {
  lines.insert(lines.end(), more.begin(), more.end());
}

Lines summary_of(const View& view, size_t width) {
  const auto& process = view.opened();
  const Charset charset = view.settings().charset;
  std::vector<Column> columns{Column::stopped, Column::pauses, Column::p50,   Column::p99,
                              Column::max,     Column::loads,  Column::events};
  std::erase_if(columns, [&](Column column) { return !has_column(*process, column); });
  if (columns.empty()) return {};

  Grid grid{{{0, true}}, 1, charset};
  CellLines rows{{{"", Style::strong}}};
  for (const Column column : columns) {
    grid.places.push_back({rule_of(column).least_width});
    rows[0].push_back({std::string{rule_of(column).title}, Style::strong});
  }
  for (const double window : view.settings().windows) {
    const Listed listed{process, process->history.figures(window)};
    std::vector<Span>& cells = rows.emplace_back(std::vector<Span>{{name_of_window(window)}});
    for (const Column column : columns) cells.push_back(cell_of(listed, column, 0, charset));
  }
  for (const auto& cells : rows) grid.hold(cells);
  grid.loosen(width);
  Lines lines;
  for (const auto& cells : rows) lines.push_back(grid.line(cells));
  if (has_column(*process, Column::history)) {
    const std::string label = fit("STOP% history", grid.places[0].width + grid.gap, true, charset);
    const auto shares = process->history.paused_shares(width - std::min(width, label.size()));
    lines.push_back({{{label}, {sparkline(shares, charset), Style::chart}}});
  }
  lines.emplace_back();
  return lines;
}

class RowTables {
 public:
  RowTables(const View& view, size_t width)
      : process_{*view.opened()},
        query_{view.row_query()},
        charset_{view.settings().charset},
        width_{width} {
    if (!process_.earlier_report || process_.has_ended) return;
    seconds_ = process_.report->seconds - process_.earlier_report->seconds;
    for (const Row& row : process_.earlier_report->rows)
      earlier_[{row.name, row.labels}] = row.count;
  }

  [[nodiscard]] CellLines events() const {
    CellLines lines;
    for (const std::span<const Row> rows : rows_by_event(process_.report->rows)) {
      if (rows.front().kind() != EventKind::method) add_event(lines, rows);
    }
    return lines;
  }

  [[nodiscard]] CellLines methods() const {
    std::vector<Item> items;
    for (const Row& row : process_.report->rows) {
      if (row.count != 0 && row.kind() == EventKind::method)
        add_if_wanted(items, method_name(row), row, "");
    }
    CellLines lines;
    add_items(lines, std::move(items), "", max_rows_shown);
    return lines;
  }

  [[nodiscard]] Lines lay_out(const CellLines& rows, bool are_methods) const {
    // Only a method has a self time, so the total stands in for it.
    const RowColumn sort =
        query_.sort == RowColumn::self && !are_methods ? RowColumn::total : query_.sort;
    std::vector<Span> titles;
    Grid needs{std::vector<Grid::Place>(row_titles.size())};
    Grid grid{{}, 1, charset_};
    for (size_t at = 0; at < row_titles.size(); ++at) {
      const bool is_text = at == 0 || at == remarks_cell;
      const std::string_view title = at != 0 ? row_titles.at(at) : are_methods ? "METHOD" : "EVENT";
      titles.push_back(heading_of(title, is_text, at == static_cast<size_t>(sort),
                                  (at == 0) != query_.is_reversed, charset_));
      grid.places.push_back({0, is_text});
      needs.places[at].width = is_text ? 0 : 7;
    }
    needs.hold(titles);
    for (const auto& cells : rows) needs.hold(cells);

    const auto add = [&](auto column) {
      const auto at = static_cast<size_t>(column);
      if (are_methods || at != static_cast<size_t>(RowColumn::self))
        grid.add(at, needs.places[at].width, width_);
    };
    grid.add(0, std::min({needs.places[0].width, least_name_width, width_ / 2 + 1}), width_);
    for (const RowColumn column : {sort, RowColumn::count}) add(column);
    add(remarks_cell);
    for (const RowColumn column : {RowColumn::self, RowColumn::total, RowColumn::now}) add(column);
    grid.widen(0, std::min(needs.places[0].width, width_ * 2 / 5), width_);
    for (const RowColumn column : {RowColumn::p99, RowColumn::max, RowColumn::p50}) add(column);
    grid.widen(0, needs.places[0].width, width_);
    grid.loosen(width_);

    Lines lines{grid.line(titles)};
    lines[0].spans.push_back({std::string(width_, ' '), Style::heading});
    for (const auto& cells : rows) lines.push_back(grid.line(cells));
    return lines;
  }

 private:
  [[nodiscard]] std::uint64_t gain_of(const Row& row) const {
    const auto before = earlier_.find({row.name, row.labels});
    return row.count - (before == earlier_.end() ? 0 : std::min(before->second, row.count));
  }

  void add_if_wanted(std::vector<Item>& items, std::string name, const Row& row,
                     std::string_view event) const {
    if (contains_text(name, query_.match) || contains_text(event, query_.match))
      items.push_back({std::move(name), &row, gain_of(row)});
  }

  void add_event(CellLines& lines, std::span<const Row> rows) const {
    Row sum;
    std::uint64_t gain = 0;
    std::vector<Item> items;
    for (const Row& row : rows) {
      sum.add(row);
      gain += gain_of(row);
      if (!row.labels.empty()) add_if_wanted(items, describe_labels(row), row, row.name);
    }
    if (items.empty() && !contains_text(rows.front().name, query_.match)) return;
    lines.push_back(cells_of({rows.front().name, &sum, gain}, ""));
    lines.back()[0].style = Style::strong;
    add_items(lines, std::move(items), "  ",
              query_.match.empty() ? max_labels_shown : max_rows_shown);
  }

  [[nodiscard]] double value_of(const Item& item) const {
    const Row& row = *item.row;
    if (query_.sort == RowColumn::name) return 0;
    if (query_.sort == RowColumn::count) return static_cast<double>(row.count);
    if (query_.sort == RowColumn::now) return static_cast<double>(item.gain);
    return seconds_in(
               row, query_.sort == RowColumn::self && !row.self_ns ? RowColumn::total : query_.sort)
        .value_or(0);
  }

  static std::optional<double> seconds_in(const Row& row, RowColumn column) {
    if (column == RowColumn::self) {
      const bool is_known = row.self_ns && (*row.self_ns != 0 || is_timed(row));
      return is_known ? std::optional{in_seconds(*row.self_ns)} : std::nullopt;
    }
    if (!row.durations) return std::nullopt;
    if (column == RowColumn::total && (is_timed(row) || row.only_in_total() != 0))
      return row.durations->total_seconds();
    if (!is_timed(row)) return std::nullopt;
    if (column == RowColumn::max) return row.durations->max_seconds();
    return row.durations->percentile_seconds(column == RowColumn::p50 ? 50 : 99);
  }

  void add_items(CellLines& lines, std::vector<Item> items, const std::string& indent,
                 size_t most) const {
    for (Item& item : items) item.value = value_of(item);
    const bool is_by_name = query_.sort == RowColumn::name;
    std::ranges::sort(items, [is_by_name](const Item& a, const Item& b) {
      if (is_by_name) return a.name < b.name;
      return std::tie(b.value, b.row->count, a.name) < std::tie(a.value, a.row->count, b.name);
    });
    if (query_.is_reversed) std::ranges::reverse(items);
    const size_t shown = items.size() <= most + 1 ? items.size() : most;
    for (const Item& item : std::span{items}.first(shown)) lines.push_back(cells_of(item, indent));
    if (shown < items.size()) {
      lines.push_back(
          {{fmt::format("{}{} more: press /", indent, with_commas(items.size() - shown)),
            Style::faint}});
    }
  }

  [[nodiscard]] std::vector<Span> cells_of(const Item& item, const std::string& indent) const {
    const Row& row = *item.row;
    // A program runs at another speed while it is observed, so the rest of the time is unknown.
    const bool has_rate = seconds_ > 0 && !row.observed_fraction;
    std::vector<Span> cells{{indent + legible(item.name, charset_)},
                            {with_commas(row.count)},
                            {!has_rate        ? "-"
                             : item.gain == 0 ? "0/s"
                                              : format_rate(item.gain, seconds_)}};
    const bool is_estimate = has_sampled_times(row);
    for (const RowColumn column :
         {RowColumn::self, RowColumn::total, RowColumn::p50, RowColumn::p99, RowColumn::max}) {
      const std::optional<double> seconds = seconds_in(row, column);
      cells.push_back({seconds ? (is_estimate ? "~" : "") + brief_time(*seconds, charset_) : "-"});
    }
    cells.push_back(
        {row.observed_fraction ? format_share(*row.observed_fraction) + " of the time" : "",
         Style::warning});
    return cells;
  }

  const Process& process_;
  const RowQuery& query_;
  Charset charset_;
  size_t width_;
  double seconds_ = 0;
  std::map<std::tuple<const std::string&, const Labels&>, std::uint64_t> earlier_;
};

std::string why_no_methods(const View& view) {
  const Process& process = *view.opened();
  if (!view.settings().has_methods) {
    return fmt::format("Methods are not watched. To see them: hookline top --methods --pid {}",
                       process.report->pid);
  }
  if (!view.row_query().match.empty()) return "No method matches the filter.";
  const auto is_about_methods = [](const Notice& n) {
    return n.code.has(CodeMeaning::about_methods);
  };
  if (std::ranges::any_of(process.notices, is_about_methods))
    return "There are no methods; the notice above says how to get them.";
  return std::ranges::count(process.report->rows, EventKind::method, &Row::kind) != 0
             ? "No call has been seen yet."
             : "This process has no probe for methods.";
}

}  // namespace

Lines process_page(const View& view, size_t width) {
  const Process& process = *view.opened();
  Lines lines;
  // With a filter, what it finds comes first.
  if (view.row_query().match.empty()) {
    lines = summary_of(view, width);
    append(lines, slow_pause_lines(process, width, view.settings().charset));
    const std::vector<Span> remarks = remarks_on(process, view.settings().charset);
    for (const Span& remark : remarks) append(lines, paragraph(remark.text, remark.style, width));
    if (!remarks.empty()) lines.emplace_back();
  }
  if (!process.has_probes) return lines;

  const RowTables tables{view, width};
  append(lines, paragraph(fmt::format("Over the whole watch, but NOW is the rate in the last {}.",
                                      format_period(view.settings().interval)),
                          Style::faint, width));
  const Lines gauges =
      gauge_table(process.report->gauges, view.row_query().match, width, view.settings().charset);
  append(lines, gauges);
  if (!gauges.empty()) lines.emplace_back();
  if (const CellLines events = tables.events(); !events.empty()) {
    append(lines, tables.lay_out(events, false));
  } else {
    append(lines, paragraph(view.row_query().match.empty() ? "No other event is watched."
                                                           : "No event matches the filter.",
                            Style::plain, width));
  }
  lines.emplace_back();
  const CellLines methods = tables.methods();
  append(lines, methods.empty() ? paragraph(why_no_methods(view), Style::plain, width)
                                : tables.lay_out(methods, true));
  return lines;
}

}  // namespace hookline::top
