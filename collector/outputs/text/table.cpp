#include "outputs/text/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <span>

#include "base/columns.h"
#include "base/text.h"
#include "base/time.h"
#include "model/call_tree.h"
#include "model/figures.h"
#include "model/process_group.h"
#include "model/stopped_time.h"
#include "model/wholeness.h"
#include "outputs/text/cells.h"
#include "outputs/text/gauge_table.h"
#include "outputs/text/ink.h"
#include "outputs/text/pause_table.h"
#include "outputs/text/stack_table.h"

namespace hookline {
namespace {

constexpr size_t max_rows_shown = 15;  // of one event
constexpr size_t max_version_width = 40;

enum Column : std::uint8_t { total_column = 3, self_column };

Cells cells_of(std::string title, const Row& row, double seconds) {
  const RowFigures figures = figures_of(row, seconds);
  const auto time = [&row](const std::optional<double>& value) {
    if (!value) return std::string{"-"};
    return fmt::format("{}{}", row.is_estimate() ? "~" : "", format_seconds(*value));
  };
  const bool is_timed = figures.max_seconds || row.only_in_total() != 0 || figures.seconds > 0.0;
  return {std::move(title),
          with_commas(row.count),
          figures.rate ? format_rate(row.count, seconds) : "-",
          is_timed ? time(figures.seconds) : "-",
          is_timed || row.self_ns != 0U ? time(figures.self_seconds) : "-",
          time(figures.p50_seconds),
          time(figures.p99_seconds),
          time(figures.max_seconds),
          row.path(),
          remarks_on(row)};
}

Cells cells_of_sum(std::string title, std::span<const Row> rows, double seconds) {
  const Row total = sum_of_rows(rows);
  Cells cells = cells_of(std::move(title), total, seconds);
  // One method's total includes another's, so only their self times add up.
  if (total.self_ns) cells[total_column] = std::string{"-"};
  return cells;
}

void add_event(std::vector<Cells>& lines, std::span<const Row> rows, double seconds) {
  const std::string name = describe_name(rows.front().name);
  if (rows.size() == 1) {
    const std::string labels = describe_labels(rows.front());
    lines.push_back(cells_of(labels.empty() ? name : name + "  " + labels, rows.front(), seconds));
    return;
  }
  lines.push_back(cells_of_sum(name, rows, seconds));
  const size_t shown = rows.size() <= max_rows_shown + 1 ? rows.size() : max_rows_shown;
  for (const Row& row : rows.first(shown))
    lines.push_back(cells_of("  " + describe_labels(row), row, seconds));
  if (const auto rest = rows.subspan(shown); !rest.empty()) {
    lines.push_back(cells_of_sum(fmt::format("  ({} more; see --json)", with_commas(rest.size())),
                                 rest, seconds));
  }
}

std::vector<Row> in_order(std::span<const Row> rows, MethodOrder order) {
  std::vector<Row> sorted{rows.begin(), rows.end()};
  std::ranges::stable_sort(sorted, std::greater{}, [order](const Row& row) {
    if (order == MethodOrder::count || !row.durations) return row.count;
    return order == MethodOrder::total ? row.durations->total_ns : row.durations->max_ns;
  });
  return sorted;
}

std::string describe_stops(double share, bool is_whole) {
  return fmt::format(", {}{:.1f}% stopped", is_whole ? "" : "at least ", 100 * share);
}

std::string describe_stops(const ProcessReport& process) {
  const std::optional<double> share = paused_share(process);
  if (!share) return "";
  if (unwatched_pause(process.has_vm_pauses, process.rows) == EventKind::vm_pause)
    return fmt::format(", {:.1f}% in GC pauses", 100 * *share);
  return describe_stops(*share, is_stopped_time_whole(process));
}

std::string describe_runtime(const ProcessReport& process) {
  const std::string version = printable(process.runtime_version.value_or(""));
  return printable(process.runtime) +
         (version.empty() ? "" : ' ' + shorten(version, max_version_width)) +
         (process.service ? ", service " + describe_name(*process.service) : "");
}

std::string with_faint_titles(const std::string& lines, const Painter& paint) {
  if (lines.empty()) return "";
  const size_t body = lines.find('\n') + 1;
  return paint(Ink::faint, lines.substr(0, body)) + lines.substr(body);
}

std::string render_rows(const ProcessReport& process, const Painter& paint, MethodOrder order) {
  if (process.rows.empty()) return "";
  std::vector<Cells> lines{
      {"EVENT", "COUNT", "RATE", "TOTAL", "SELF", "P50", "P99", "MAX", "PATH"}};
  for (const auto rows : rows_by_event(process.rows)) {
    if (rows.front().kind() == EventKind::method && order != MethodOrder::self) {
      add_event(lines, in_order(rows, order), process.seconds);
    } else {
      add_event(lines, rows, process.seconds);
    }
  }
  if (std::ranges::none_of(process.rows, [](const Row& row) { return row.self_ns.has_value(); })) {
    for (Cells& cells : lines) cells[self_column].clear();
  }
  return with_faint_titles(align_columns(lines, "lrrrrrrrll", "  "), paint);
}

std::string render_process(const ProcessReport& process, const Painter& paint, MethodOrder order) {
  return paint(Ink::bold,
               fmt::format("{} (pid {}, {}): watched for {}{}\n", printable(process.command),
                           process.pid, describe_runtime(process), format_seconds(process.seconds),
                           describe_stops(process))) +
         render_rows(process, paint, order) + with_faint_titles(render_gauges(process), paint) +
         with_faint_titles(render_slow_pauses(process), paint) + render_stacks(process) + '\n';
}

// A rate is of all the workers together, over the time in which any of them was watched. The share
// that was stopped is that of the average worker.
std::string render_workers(const Snapshot& snapshot, const Painter& paint, MethodOrder order) {
  std::string text;
  for (ProcessGroup& group : group_processes(snapshot)) {
    if (group.pids.size() == 1) continue;
    ProcessReport sum{
        0, group.command, group.runtime, {}, group.seconds, std::move(group.rows), group.lost};
    sum.has_vm_pauses = group.has_vm_pauses;
    const std::string stops =
        group.polled_stopped_ns && group.seconds > 0
            ? describe_stops(polled_share(capped_sum(*group.polled_stopped_ns,
                                                     group.lost.cut_stopped.total_ns),
                                          group.seconds),
                             group.is_stopped_time_whole)
            : describe_stops(sum);
    sum.seconds = group.until_seconds - group.since_seconds;
    text += paint(Ink::bold, fmt::format("{} (all {} processes, {}): watched for {}{}{}\n",
                                         printable(group.name()), with_commas(group.pids.size()),
                                         printable(sum.runtime), format_seconds(sum.seconds), stops,
                                         stops.empty() ? "" : " on average"));
    text += render_rows(sum, paint, order) + with_faint_titles(render_gauges(group), paint) + '\n';
  }
  return text;
}

// A process's own ring_full is another loss than that of the processes that got no entry.
std::string render_losses(const Losses& lost, std::string_view where, std::string_view ring_full) {
  const std::array<std::pair<std::uint64_t, std::string_view>, loss_reasons.size()> reasons{{
      {lost.ring_full, ring_full},
      {lost.map_full,
       "map_full (the lane or the kernel's table had no room for the event, or for its duration; "
       "for the kernel's, raise --max-rows)"},
      {lost.unreadable_string, "unreadable_string (not counted: an argument could not be read)"},
      {lost.unpaired, "unpaired (spans that lack their begin or their end, and so a duration)"},
      {lost.unwatched.value_or(0),
       "unwatched (not counted: the runtime's own counter shows them, but no probe saw them)"},
  }};
  std::string text;
  for (const auto& [count, explanation] : reasons) {
    if (count != 0)
      text +=
          as_paragraph(fmt::format("Lost in {}: {} {}", where, with_commas(count), explanation));
  }
  return text;
}

std::string render_losses(const ProcessReport& process) {
  std::string text =
      render_losses(process.lost, fmt::format("pid {}", process.pid),
                    "ring_full (in the counts, but missing from --follow, --trace and "
                    "the timeline, because the ring was full)");
  if (const std::uint64_t cut_ns = process.lost.cut_stopped.total_ns; cut_ns != 0) {
    text += as_paragraph(
        fmt::format("Lost in pid {}: at least {} of stopped time (in pauses that the start or the "
                    "end of the watch cut, and so in no total)",
                    process.pid, format_seconds(in_seconds(cut_ns))));
  }
  if (const auto cut = count_cut_calls(process.calls); cut != 0) {
    text += as_paragraph(
        fmt::format("Lost in pid {}: the callers of {} calls (counted under {}: the stack "
                    "was too deep, or there were too many paths)",
                    process.pid, with_commas(cut), CallTree::cut));
  }
  return text;
}

}  // namespace

std::string render_table(const Snapshot& snapshot, bool has_colour, MethodOrder order) {
  const Painter paint{has_colour};
  std::string text;
  std::string losses;
  for (const ProcessReport& process : snapshot.processes) {
    text += render_process(process, paint, order);
    losses += render_losses(process);
  }
  if (snapshot.adds_up_workers) text += render_workers(snapshot, paint, order);
  text += render_findings(snapshot);
  losses += render_losses(snapshot.lost_by_nobody, "processes that got no entry",
                          "ring_full (not counted: the ring buffer was full)");
  const Wholeness wholeness{snapshot};
  std::string notices;
  for (const std::string& sentence : wholeness.explanations()) notices += as_paragraph(sentence);
  notices += describe_notices("Notice", snapshot.notices);
  text += paint(Ink::red, losses) + paint(Ink::yellow, notices);
  return wholeness.is_whole() ? text + as_paragraph(wholeness.verdict()) : text;
}

}  // namespace hookline
