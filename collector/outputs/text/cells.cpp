#include "outputs/text/cells.h"

#include <fmt/format.h>

#include <cmath>

#include "base/columns.h"
#include "base/text.h"
#include "model/shared_notice.h"
#include "model/wholeness.h"

namespace hookline {

std::string format_rate(std::uint64_t count, double seconds) {
  return count == 0 || seconds <= 0 ? "-" : format_per_second(static_cast<double>(count) / seconds);
}

std::string format_per_second(double rate) {
  if (rate == 0) return "0/s";
  if (rate < 0.1) return fmt::format("{:.3g}/h", rate * 3600);
  std::string_view prefix;
  for (const std::string_view larger : {"k", "M", "G"}) {
    if (rate >= 999.5) rate /= 1000, prefix = larger;
  }
  return fmt::format("{:.3g}{}/s", rate, prefix);
}

std::string format_share(double fraction) { return fmt::format("{:.3g}%", 100 * fraction); }

std::string format_level(std::string_view gauge_name, std::int64_t value) {
  return is_in_bytes(gauge_name) ? format_bytes(value) : with_commas(value);
}

std::string format_change(double change) {
  if (change == 0) return "0%";
  if (std::isinf(change)) return "from 0";
  return fmt::format("{:+.{}f}%", 100 * change, std::abs(change) < 1 ? 1 : 0);
}

std::string describe_name(const std::string& name) { return shorten(printable(name), 120); }

std::string as_paragraph(const std::string& text) { return wrap(printable(text), 100, "  "); }

std::string describe_notices(const char* kind, const std::vector<Notice>& notices) {
  std::string text;
  for (const SharedNotice& notice : share_notices(notices)) {
    const std::string about = notice.pids.empty() ? "" : " for " + describe_pids(notice.pids);
    text +=
        as_paragraph(fmt::format("{}{} [{}]: {}", kind, about, notice.code.name(), notice.text));
  }
  return text;
}

std::string labels_text(std::string_view event, const Labels& labels) {
  // The one label of a standard event needs no name.
  const bool is_bare = labels.size() == 1 && event.find('.') == std::string_view::npos &&
                       labels[0].first != "overflow";
  std::string text;
  for (const auto& [name, value] : labels) {
    text.append(text.empty() ? "" : " ")
        .append(is_bare ? "" : name + '=')
        .append(value.empty() ? "\"\"" : value);
  }
  return printable(text);
}

std::string remarks_on(const Row& row) {
  std::vector<std::string> remarks;
  for (const auto& [field, sum] : row.sums)
    remarks.push_back(printable(field) + '=' + with_commas(sum));
  if (const auto fraction = row.timed_fraction(); fraction && row.is_estimate())
    remarks.push_back(format_share(*fraction) + " timed");
  else if (const std::uint64_t untimed = count_lost_durations(row); untimed != 0)
    remarks.push_back(with_commas(untimed) + " untimed");
  if (row.durations && row.durations->open_at_exit.count != 0)
    remarks.push_back(with_commas(row.durations->open_at_exit.count) + " open at exit");
  if (row.trapped.value_or(0) != 0) remarks.push_back(with_commas(*row.trapped) + " trapped");
  if (row.observed_fraction)
    remarks.push_back(format_share(*row.observed_fraction) + " of the time observed");
  return fmt::to_string(fmt::join(remarks, " "));
}

}  // namespace hookline
