#include "outputs/comparison/comparison_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <set>

#include "base/columns.h"
#include "base/runs.h"
#include "base/text.h"
#include "base/time.h"
#include "model/stopped_time.h"
#include "outputs/text/cells.h"
#include "outputs/text/ink.h"

namespace hookline {
namespace {

constexpr size_t max_changes_shown = 10;  // of one event
constexpr size_t max_sums_shown = 12;
constexpr double notable_change = 0.05;  // two percentiles can differ by about this for no reason

struct ShownFigure {
  std::optional<double> value{};
  std::string text = "-";
};

using FigureShower = std::function<ShownFigure(const RowFigures&)>;

ShownFigure show_count(const RowFigures& figures) {
  if (!figures.has_count) return {};
  return {static_cast<double>(figures.count), with_commas(figures.count)};
}

ShownFigure show_level(const std::optional<Gauge>& gauge, std::int64_t Gauge::*figure) {
  if (!gauge) return {};
  return {static_cast<double>(*gauge.*figure), format_level(gauge->name, *gauge.*figure)};
}

FigureShower shower_of(std::optional<double> RowFigures::*member, std::string (*format)(double),
                       bool is_time = true) {
  return [=](const RowFigures& figures) {
    const std::optional<double>& value = figures.*member;
    if (!value) return ShownFigure{};
    return ShownFigure{
        value, fmt::format("{}{}", is_time && figures.is_estimate ? "~" : "", format(*value))};
  };
}

// The lines of one process: a line for each figure.
class ChangeLines {
 public:
  explicit ChangeLines(const char* subject)
      : lines_{{subject, "FIGURE", "BEFORE", "AFTER", "CHANGE"}} {}

  void add_event(const ComparedEvent& event, bool is_paired) {
    const std::string name = describe_name(event.name);
    const ComparedRow& total = event.total;
    const bool is_one_row = event.rows.size() == 1;
    const size_t first = lines_.size();
    add("count", total, show_count);
    if (std::ranges::any_of(std::array{&total.before, &total.after}, [](const auto* side) {
          return *side && ((*side)->count != 0 || !(*side)->has_count);
        }))
      add_all_figures(total);
    entitle(first, is_one_row ? name + "  " + labels_of(event, event.rows[0]) : name, total,
            is_paired ? "watched only " : nullptr);
    if (is_one_row) return;

    const size_t shown =
        event.rows.size() <= max_changes_shown + 1 ? event.rows.size() : max_changes_shown;
    for (const ComparedRow& row : std::span{event.rows}.first(shown)) {
      add("count", row, show_count);
      entitle(lines_.size() - 1, "  " + labels_of(event, row), row,
              total.before && total.after ? "only " : nullptr);
      if (!add_time("self", row, &RowFigures::self_seconds))
        add_time("total", row, &RowFigures::seconds);
      add_time("p99", row, &RowFigures::p99_seconds);
    }
    add_rest(event.rows.size() - shown);
  }

  // They are of one name. A part gets one line, and a whole gets one for each figure.
  void add_gauges(std::span<const ComparedGauge> gauges, bool is_paired) {
    const Gauge& head = gauges.front().latest();
    if (!head.labels.empty()) add_plain(describe_name(head.name));
    const size_t shown = gauges.size() <= max_changes_shown + 1 ? gauges.size() : max_changes_shown;
    for (const ComparedGauge& gauge : gauges.first(shown)) {
      const Gauge& latest = gauge.latest();
      const bool is_whole = latest.labels.empty();
      const size_t first = lines_.size();
      for (const auto& [name, figure] : gauge_figures) {
        if (is_whole || figure == &Gauge::max)
          add_sides(name, show_level(gauge.before, figure), show_level(gauge.after, figure));
      }
      entitle(first, is_whole ? describe_name(latest.name) : "  " + describe_labels(latest), gauge,
              is_paired ? "only " : nullptr);
      if (gauge.is_partial && (!is_paired || (gauge.before && gauge.after)))
        lines_[first].emplace_back("not in every process");
      else if (gauge.before && gauge.after &&
               (gauge.before->is_upper_bound || gauge.after->is_upper_bound))
        lines_[first].emplace_back("may be too high");
    }
    add_rest(gauges.size() - shown);
  }

  [[nodiscard]] std::string render(const Painter& paint) const {
    if (lines_.size() == 1) return "";
    const std::string aligned = align_columns(lines_, "llrrrl", "  ");
    std::string text;
    size_t at = 0;
    for (const std::string_view line : split(aligned, '\n'))
      text.append(paint(inks_.at(at++), line)) += '\n';
    return text;
  }

 private:
  static std::string labels_of(const ComparedEvent& event, const ComparedRow& row) {
    return describe_labels(Row{event.name, row.labels});
  }

  template <typename Compared>
  void entitle(size_t line, std::string title, const Compared& sides, const char* only) {
    lines_.at(line).front() = std::move(title);
    if (only != nullptr && !(sides.before && sides.after))
      lines_[line].push_back(std::string{only} + (sides.before ? "before" : "after"));
  }

  void add_plain(std::string text) {
    lines_.push_back({std::move(text)});
    inks_.push_back(Ink::none);
  }

  void add_rest(size_t count) {
    if (count != 0) add_plain(fmt::format("  ({} more; see --json)", with_commas(count)));
  }

  void add_all_figures(const ComparedRow& row) {
    add("rate", row, shower_of(&RowFigures::rate, format_per_second, false));
    add("share", row, shower_of(&RowFigures::share, format_share), true);
    add_time("total", row, &RowFigures::seconds);
    add_time("self", row, &RowFigures::self_seconds);
    add_time("p50", row, &RowFigures::p50_seconds);
    add_time("p99", row, &RowFigures::p99_seconds);
    add_time("max", row, &RowFigures::max_seconds);
    std::set<std::string> fields;
    for (const auto* side : {&row.before, &row.after}) {
      if (!*side) continue;
      for (const auto& [field, sum] : (*side)->sums) {
        if (fields.size() < max_sums_shown) fields.insert(field);
      }
    }
    for (const std::string& field : fields) {
      add(describe_name(field), row, [&field](const RowFigures& figures) {
        const auto sum = figures.sums.find(field);
        if (sum == figures.sums.end()) return ShownFigure{};
        return ShownFigure{static_cast<double>(sum->second), with_commas(sum->second)};
      });
    }
  }

  bool add_time(const char* figure, const ComparedRow& row,
                std::optional<double> RowFigures::*member) {
    return add(figure, row, shower_of(member, format_seconds), true);
  }

  bool add(std::string figure, const ComparedRow& row, const FigureShower& show,
           bool less_is_better = false) {
    return add_sides(std::move(figure), row.before ? show(*row.before) : ShownFigure{},
                     row.after ? show(*row.after) : ShownFigure{}, less_is_better);
  }

  // A figure that neither side has gets no line.
  bool add_sides(std::string figure, const ShownFigure& before, const ShownFigure& after,
                 bool less_is_better = false) {
    if (!before.value && !after.value) return false;
    Cells& cells = lines_.emplace_back(Cells{"", std::move(figure), before.text, after.text, "-"});
    Ink& ink = inks_.emplace_back(Ink::none);
    if (!before.value || !after.value) return true;
    const double change = relative_change(*before.value, *after.value);
    cells.back() = format_change(change);
    if (less_is_better && std::abs(change) > notable_change)
      ink = change > 0 ? Ink::red : Ink::green;
    return true;
  }

  std::vector<Cells> lines_;
  std::vector<Ink> inks_{Ink::faint};
};

std::string render_gauge_changes(const ComparedProcess& process, const Painter& paint) {
  ChangeLines lines{"GAUGE"};
  const auto name = [](const ComparedGauge& gauge) { return gauge.latest().name; };
  for (const auto same : runs_by(std::span{process.gauges}, name))
    lines.add_gauges(same, process.before && process.after);
  return lines.render(paint);
}

std::string describe_watch(const ProcessGroup& group) {
  return format_seconds(group.seconds) +
         (group.pids.size() == 1 ? "" : fmt::format(" in {} processes", group.pids.size()));
}

std::string heading_of(const ComparedProcess& process) {
  const auto& [before, after, events, stopped, gauges] = process;
  const ProcessGroup& latest = process.latest();
  const std::string title = printable(fmt::format("{} ({})", latest.name(), latest.runtime));
  if (!before || !after) {
    return fmt::format("{}: only {}, watched for {}\n", title, before ? "before" : "after",
                       describe_watch(latest));
  }
  return fmt::format("{}{}: watched for {} before and {} after\n",
                     before->name() == after->name() ? "" : printable(before->name()) + " -> ",
                     title, describe_watch(*before), describe_watch(*after));
}

}  // namespace

std::string render_table(const Comparison& comparison, bool has_colour) {
  const Painter paint{has_colour};
  std::string text = fmt::format("Before: {}\nAfter:  {}\n\n", printable(comparison.before.name),
                                 printable(comparison.after.name));
  for (const ComparedProcess& process : comparison.processes) {
    ChangeLines lines{"EVENT"};
    if (process.has_more_than_gc_pauses())
      lines.add_event({stopped_time, process.stopped}, process.before && process.after);
    for (const ComparedEvent& event : process.events)
      lines.add_event(event, process.before && process.after);
    text += paint(Ink::bold, heading_of(process));
    text.append(lines.render(paint)).append(render_gauge_changes(process, paint)) += '\n';
  }
  Wholeness wholeness = comparison.before.wholeness;
  wholeness.add(comparison.after.wholeness);
  std::string remarks;
  for (const std::string& sentence : wholeness.explanations()) remarks += as_paragraph(sentence);
  remarks += describe_notices("Warning", comparison.warnings) +
             describe_notices("Before, a notice", comparison.before.notices) +
             describe_notices("After, a notice", comparison.after.notices);
  text += paint(Ink::yellow, remarks);
  if (wholeness.is_whole() || remarks.empty()) text += as_paragraph(wholeness.verdict());
  return text;
}

}  // namespace hookline
