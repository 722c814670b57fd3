#include "report/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/text.h"
#include "base/time.h"
#include "report/columns.h"

namespace hookline {
namespace {

constexpr size_t max_rows_shown = 15;  // of one event
constexpr size_t max_label_width = 60;
constexpr size_t text_width = 100;

template <typename Integer>
std::string with_commas(Integer number) {
  std::string digits = std::to_string(number);
  const size_t sign = digits.starts_with('-') ? 1 : 0;
  for (size_t end = digits.size(); end > sign + 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

std::string format_rate(std::uint64_t count, double seconds) {
  if (count == 0 || seconds <= 0) return "-";
  double rate = static_cast<double>(count) / seconds;
  if (rate < 0.1) return fmt::format("{:.3g}/h", rate * 3600);
  std::string_view prefix;
  for (const std::string_view larger : {"k", "M", "G"}) {
    if (rate >= 999.5) rate /= 1000, prefix = larger;
  }
  return fmt::format("{:.3g}{}/s", rate, prefix);
}

std::string describe_labels(const Row& row) {
  // The one label of a standard event needs no name.
  const bool bare = row.labels.size() == 1 && row.name.find('.') == std::string::npos &&
                    row.labels[0].first != "overflow";
  std::string text;
  for (const auto& [name, value] : row.labels) {
    text.append(text.empty() ? "" : " ")
        .append(bare ? "" : name + '=')
        .append(value.empty() ? "\"\"" : value);
  }
  return shorten(printable(text), max_label_width);
}

Cells cells_of(std::string title, const Row& row, double seconds) {
  Cells cells{std::move(title), with_commas(row.count), format_rate(row.count, seconds)};
  if (row.durations && row.durations->samples() != 0) {
    for (const double value :
         {row.durations->total_seconds(), row.durations->percentile_seconds(50),
          row.durations->percentile_seconds(99), row.durations->max_seconds()}) {
      cells.push_back(format_seconds(value));
    }
  }
  cells.resize(7, "-");
  std::vector<std::string> remarks;
  for (const auto& [field, sum] : row.sums)
    remarks.push_back(printable(field) + '=' + with_commas(sum));
  if (row.durations && row.timed_fraction())
    remarks.push_back(with_commas(row.count - row.durations->samples()) + " untimed");
  cells.push_back(fmt::to_string(fmt::join(remarks, " ")));
  return cells;
}

Row total_of(std::span<const Row> rows) {
  Row total;
  for (const Row& row : rows) total.add(row);
  return total;
}

void add_event(std::vector<Cells>& lines, std::span<const Row> rows, double seconds) {
  const std::string name = printable(rows.front().name);
  if (rows.size() == 1) {
    const std::string labels = describe_labels(rows.front());
    lines.push_back(cells_of(labels.empty() ? name : name + "  " + labels, rows.front(), seconds));
    return;
  }
  lines.push_back(cells_of(name, total_of(rows), seconds));
  const size_t shown = rows.size() <= max_rows_shown + 1 ? rows.size() : max_rows_shown;
  for (const Row& row : rows.first(shown))
    lines.push_back(cells_of("  " + describe_labels(row), row, seconds));
  if (const auto rest = rows.subspan(shown); !rest.empty()) {
    lines.push_back(cells_of(fmt::format("  ({} more; see --json)", with_commas(rest.size())),
                             total_of(rest), seconds));
  }
}

std::string render_process(const ProcessReport& process) {
  std::string text = fmt::format("{} (pid {}, {}): watched for {}", printable(process.command),
                                 process.pid, process.runtime, format_seconds(process.seconds));
  if (const auto fraction = process.gc_pause_fraction())
    text += fmt::format(", {:.1f}% in GC pauses", 100 * *fraction);
  text += '\n';
  if (process.rows.empty()) return text;

  std::vector<Cells> lines{{"EVENT", "COUNT", "RATE", "TOTAL", "P50", "P99", "MAX"}};
  for (auto first = process.rows.begin(); first != process.rows.end();) {
    const auto last = std::find_if(first, process.rows.end(),
                                   [first](const Row& row) { return row.name != first->name; });
    add_event(lines, {first, last}, process.seconds);
    first = last;
  }
  return text + align_columns(lines, "lrrrrrrl", "  ");
}

std::string render_losses(const ProcessReport& process) {
  const std::array<std::pair<std::uint64_t, std::string_view>, 4> reasons{{
      {process.lost.ring_full, "ring_full (not counted: the ring buffer was full)"},
      {process.lost.map_full,
       "map_full (not counted: the kernel's table was full; raise --max-rows)"},
      {process.lost.unreadable_string,
       "unreadable_string (not counted: an argument could not be read)"},
      {process.lost.unpaired,
       "unpaired (spans that lack their begin or their end, and so a duration)"},
  }};
  std::string text;
  for (const auto& [count, explanation] : reasons) {
    if (count != 0)
      text +=
          wrap(fmt::format("Lost in pid {}: {} {}", process.pid, with_commas(count), explanation),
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
  for (const Notice& notice : snapshot.notices) {
    const std::string about = notice.pid == 0 ? "" : fmt::format(" for pid {}", notice.pid);
    remarks += wrap(fmt::format("Notice{} [{}]: {}", about, notice.code, printable(notice.text)),
                    text_width, "  ");
  }
  return text + (remarks.empty() ? "Nothing was lost.\n" : remarks);
}

}  // namespace hookline
