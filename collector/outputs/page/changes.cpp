// The highlights of a comparison.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "base/time.h"
#include "model/shared_notice.h"
#include "outputs/page/highlights.h"
#include "outputs/page/wording.h"
#include "outputs/text/cells.h"

namespace hookline {
namespace {

using FigureMember = std::optional<double> RowFigures::*;

// A row that both reports have.
struct PairedRow {
  size_t process;
  std::string name;
  const RowFigures* before;
  const RowFigures* after;
};

// Of the rows that `offer` hands over, the one in which `member` changed most.
template <typename Offerer>
std::optional<PairedRow> largest_change(const Comparison& comparison, FigureMember member,
                                        Offerer offer) {
  std::optional<PairedRow> largest;
  double most = -1;
  for (size_t process = 0; process < comparison.processes.size(); ++process) {
    offer(comparison.processes[process], [&](const std::string& event, const ComparedRow& row) {
      if (!row.before || !row.after) return;
      const auto before = *row.before.*member;
      const auto after = *row.after.*member;
      if (!before || !after || (*before == 0 && *after == 0) || std::abs(*after - *before) <= most)
        return;
      most = std::abs(*after - *before);
      const std::string name =
          row.labels.empty() ? printable(event) : labels_text(event, row.labels);
      largest = PairedRow{process, shorten(name, 120), &*row.before, &*row.after};
    });
  }
  return largest;
}

std::string describe_ratio(double before, double after) {
  const double change = relative_change(before, after);
  if (change == 0 || std::isinf(change)) return "";
  return fmt::format("That is {} {} than before. ", plain_share(std::abs(change)),
                     change < 0 ? "less" : "more");
}

std::optional<Highlight> describe_change(Highlight highlight, const PairedRow& row,
                                         FigureMember member, std::string (*format)(double),
                                         const char* counted_noun = nullptr) {
  const auto before = *row.before.*member;
  const auto after = *row.after.*member;
  if (!before || !after) return std::nullopt;
  highlight.process = row.process;
  highlight.figure = fmt::format("{}{} → {}{}", row.before->is_estimate ? "~" : "", format(*before),
                                 row.after->is_estimate ? "~" : "", format(*after));
  highlight.text = describe_ratio(*before, *after);
  if (counted_noun != nullptr && row.before->has_count && row.after->has_count) {
    highlight.text += fmt::format("{} became {}.", counted(row.before->count, counted_noun),
                                  with_commas(row.after->count));
  }
  if (row.before->observed_fraction || row.after->observed_fraction)
    highlight.text += " Only part of the time was observed, so these are not of all its events.";
  return highlight;
}

std::optional<Highlight> find_heap_change(const Comparison& comparison) {
  std::optional<Highlight> highlight;
  double most = -1;
  for (size_t process = 0; process < comparison.processes.size(); ++process) {
    for (const auto& [before, after, is_partial] : comparison.processes[process].gauges) {
      if (!before || !after || is_partial || after->name != heap_after_gc_bytes ||
          !after->labels.empty() || before->is_upper_bound || after->is_upper_bound)
        continue;
      const auto from = static_cast<double>(before->max);
      const auto to = static_cast<double>(after->max);
      if (std::abs(to - from) <= most) continue;
      most = std::abs(to - from);
      highlight = Highlight{
          .topic = "heap",
          .section = "gauges",
          .title = "Most heap in use after GC",
          .figure = fmt::format("{} → {}", format_bytes(before->max), format_bytes(after->max)),
          .text = describe_ratio(from, to),
          .process = process};
    }
  }
  return highlight;
}

Highlight count_warnings(const Comparison& comparison) {
  const size_t notices = share_notices(comparison.before.notices).size() +
                         share_notices(comparison.after.notices).size();
  Highlight highlight{"warnings", "warnings", "Warnings and notices", "No warning"};
  Wholeness wholeness = comparison.before.wholeness;
  wholeness.add(comparison.after.wholeness);
  highlight.is_warning = !comparison.warnings.empty() || !wholeness.is_whole();
  if (highlight.is_warning) highlight.figure = "Incomplete";
  if (!comparison.warnings.empty()) {
    highlight.figure = counted(comparison.warnings.size(), "warning");
    highlight.text = "A change may not be what it seems. ";
  }
  highlight.text.append(wholeness.verdict()) += ' ';
  if (notices != 0)
    highlight.text += fmt::format("The reports have {}. ", counted(notices, "notice"));
  highlight.text += "Two runs also differ by chance.";
  return highlight;
}

}  // namespace

std::vector<Highlight> find_changes(const Comparison& comparison) {
  std::vector<Highlight> highlights;
  const auto add = [&](std::optional<Highlight> highlight) {
    if (!highlight || !highlight->process) return;
    highlight->subject = process_name(comparison.processes[*highlight->process]);
    highlights.push_back(std::move(*highlight));
  };

  const auto pauses = [](const ComparedProcess& process, const auto& take) {
    take("", process.stopped);
  };
  if (const auto row = largest_change(comparison, &RowFigures::seconds, pauses)) {
    add(describe_change({"paused", "pauses", "Time stopped", ""}, *row, &RowFigures::share,
                        plain_share, "pause"));
    add(describe_change({"p99", "pauses", "99th percentile of pauses", ""}, *row,
                        &RowFigures::p99_seconds, format_seconds));
    add(describe_change({"longest", "pauses", "Longest pause", ""}, *row, &RowFigures::max_seconds,
                        format_seconds));
  }

  add(find_heap_change(comparison));

  const auto methods = [](const ComparedProcess& process, const auto& take) {
    const auto event = std::ranges::find(process.events, "method", &ComparedEvent::name);
    if (event == process.events.end()) return;
    for (const ComparedRow& row : event->rows) take(event->name, row);
  };
  if (const auto row = largest_change(comparison, &RowFigures::self_seconds, methods)) {
    add(describe_change(
        {"method", "labels", "Largest change in a method's own time", "", "", row->name}, *row,
        &RowFigures::self_seconds, format_seconds, "call"));
  }

  const auto hooks = [](const ComparedProcess& process, const auto& take) {
    for (const ComparedEvent& event : process.events) {
      if (event.name.find('.') != std::string::npos) take(event.name, event.total);
    }
  };
  if (const auto row = largest_change(comparison, &RowFigures::seconds, hooks)) {
    add(describe_change({"hook", "events", "Largest change in a span's time", "", "", row->name},
                        *row, &RowFigures::seconds, format_seconds, "span"));
  }
  highlights.push_back(count_warnings(comparison));
  return highlights;
}

}  // namespace hookline
