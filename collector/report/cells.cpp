#include "report/cells.h"

#include <fmt/format.h>

#include "base/text.h"

namespace hookline {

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

std::string format_share(double fraction) { return fmt::format("{:.3g}%", 100 * fraction); }

std::string describe_labels(const Row& row) {
  constexpr size_t max_label_width = 60;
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

}  // namespace hookline
