#include "report/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/text.h"
#include "base/time.h"
#include "report/call_tree.h"
#include "report/cells.h"
#include "report/columns.h"

namespace hookline {
namespace {

constexpr size_t max_rows_shown = 15;  // of one event
constexpr size_t text_width = 100;

bool is_estimate(const Row& row) {
  return row.durations && row.durations->sampled && *row.durations->sampled != 0 &&
         row.timed_fraction();
}

std::string remarks_on(const Row& row) {
  std::vector<std::string> remarks;
  for (const auto& [field, sum] : row.sums)
    remarks.push_back(printable(field) + '=' + with_commas(sum));
  if (const auto fraction = row.timed_fraction()) {
    remarks.push_back(is_estimate(row)
                          ? format_share(*fraction) + " timed"
                          : with_commas(row.count - row.durations->timed()) + " untimed");
  }
  if (row.trapped.value_or(0) != 0) remarks.push_back(with_commas(*row.trapped) + " trapped");
  if (row.observed_fraction) remarks.push_back(format_share(*row.observed_fraction) + " observed");
  return fmt::to_string(fmt::join(remarks, " "));
}

enum Column : std::uint8_t { total_column = 3, self_column };

Cells cells_of(std::string title, const Row& row, double seconds) {
  const bool is_timed = row.durations && row.durations->samples() != 0;
  const auto time = [&row](double value) {
    return std::string{is_estimate(row) ? "~" : ""} + format_seconds(value);
  };
  // A program runs at another speed while it is observed, so the rest of the time is unknown.
  return {std::move(title),
          with_commas(row.count),
          row.observed_fraction ? "-" : format_rate(row.count, seconds),
          is_timed ? time(row.durations->total_seconds()) : "-",
          row.self_ns && (is_timed || *row.self_ns != 0) ? time(in_seconds(*row.self_ns)) : "-",
          is_timed ? time(row.durations->percentile_seconds(50)) : "-",
          is_timed ? time(row.durations->percentile_seconds(99)) : "-",
          is_timed ? time(row.durations->max_seconds()) : "-",
          row.path(),
          remarks_on(row)};
}

Cells cells_of_sum(std::string title, std::span<const Row> rows, double seconds) {
  Row total;
  for (const Row& row : rows) total.add(row);
  Cells cells = cells_of(std::move(title), total, seconds);
  // One method's total includes another's, so only their self times add up.
  if (total.self_ns) cells[total_column] = std::string{"-"};
  return cells;
}

void add_event(std::vector<Cells>& lines, std::span<const Row> rows, double seconds) {
  const std::string name = printable(rows.front().name);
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

std::string render_process(const ProcessReport& process) {
  std::string text = fmt::format("{} (pid {}, {}): watched for {}", printable(process.command),
                                 process.pid, process.runtime, format_seconds(process.seconds));
  if (const auto fraction = process.gc_pause_fraction())
    text += fmt::format(", {:.1f}% in GC pauses", 100 * *fraction);
  text += '\n';
  if (process.rows.empty()) return text;

  std::vector<Cells> lines{
      {"EVENT", "COUNT", "RATE", "TOTAL", "SELF", "P50", "P99", "MAX", "PATH"}};
  for (auto first = process.rows.begin(); first != process.rows.end();) {
    const auto last = std::find_if(first, process.rows.end(),
                                   [first](const Row& row) { return row.name != first->name; });
    add_event(lines, {first, last}, process.seconds);
    first = last;
  }
  if (std::ranges::none_of(process.rows, [](const Row& row) { return row.self_ns.has_value(); })) {
    for (Cells& cells : lines) cells[self_column].clear();
  }
  return text + align_columns(lines, "lrrrrrrrll", "  ");
}

template <typename Predicate>
bool any_row(const Snapshot& snapshot, Predicate holds) {
  return std::ranges::any_of(snapshot.processes, [&holds](const ProcessReport& process) {
    return std::ranges::any_of(process.rows, holds);
  });
}

std::string render_losses(const Losses& lost, std::string_view where) {
  const std::array<std::pair<std::uint64_t, std::string_view>, 4> reasons{{
      {lost.ring_full, "ring_full (not counted: the ring buffer was full)"},
      {lost.map_full,
       "map_full (not counted: the lane or the kernel's table had no room; for the latter, raise "
       "--max-rows)"},
      {lost.unreadable_string, "unreadable_string (not counted: an argument could not be read)"},
      {lost.unpaired, "unpaired (spans that lack their begin or their end, and so a duration)"},
  }};
  std::string text;
  for (const auto& [count, explanation] : reasons) {
    if (count != 0)
      text += wrap(fmt::format("Lost in {}: {} {}", where, with_commas(count), explanation),
                   text_width, "  ");
  }
  return text;
}

std::string render_losses(const ProcessReport& process) {
  std::string text = render_losses(process.lost, fmt::format("pid {}", process.pid));
  if (const auto cut = count_cut_calls(process.calls); cut != 0) {
    text += wrap(fmt::format("Lost in pid {}: the callers of {} calls (counted under {}: the stack "
                             "was too deep, or there were too many paths)",
                             process.pid, with_commas(cut), CallTree::cut),
                 text_width, "  ");
  }
  return text;
}

}  // namespace

std::string render_table(const Snapshot& snapshot) {
  std::string text;
  std::string remarks;
  for (const ProcessReport& process : snapshot.processes) {
    text.append(render_process(process)).append("\n");
    remarks += render_losses(process);
  }
  remarks += render_losses(snapshot.lost_by_nobody, "processes that got no entry");
  if (any_row(snapshot, is_estimate))
    text += "A time with ~ is estimated from the share that was timed. Counts are not estimated.\n";
  if (any_row(snapshot, [](const Row& row) { return row.observed_fraction.has_value(); })) {
    remarks += wrap(
        "A row that was observed for a share of the time holds only what was seen then; "
        "--max-overhead off observes all of it.",
        text_width, "  ");
  }
  for (const Notice& notice : snapshot.notices) {
    const std::string about = notice.pid == 0 ? "" : fmt::format(" for pid {}", notice.pid);
    remarks += wrap(fmt::format("Notice{} [{}]: {}", about, notice.code, printable(notice.text)),
                    text_width, "  ");
  }
  return text + (remarks.empty() ? "Nothing was lost.\n" : remarks);
}

}  // namespace hookline
