#include "outputs/findings/findings.h"

#include <algorithm>

#include "base/text.h"
#include "outputs/findings/parts.h"

namespace hookline {
namespace {

std::uint64_t count_with_cause(const Row& row, std::string_view cause) {
  const bool has_cause = row.kind() == EventKind::gc_cause &&
                         std::ranges::count(row.labels, cause, &Labels::value_type::second) != 0;
  return has_cause ? row.count : 0;
}

}  // namespace

std::string quote_in_finding(std::string_view text) {
  constexpr size_t max_width = 160;
  return shorten(printable(text), max_width);
}

std::uint64_t count_caused_by(const ProcessReport& process, std::string_view cause) {
  std::uint64_t count = 0;
  for (const Row& row : process.rows) count = capped_sum(count, count_with_cause(row, cause));
  return count;
}

std::optional<size_t> heaviest_row(const ProcessReport& process,
                                   const std::function<std::uint64_t(const Row&)>& weigh) {
  const auto row = std::ranges::max_element(process.rows, {}, weigh);
  if (row == process.rows.end() || weigh(*row) == 0) return std::nullopt;
  return static_cast<size_t>(row - process.rows.begin());
}

std::optional<size_t> row_caused_by(const ProcessReport& process, std::string_view cause) {
  return heaviest_row(process, [cause](const Row& row) { return count_with_cause(row, cause); });
}

std::vector<Finding> find_findings(const Snapshot& snapshot) {
  std::vector<Finding> findings;
  for (size_t at = 0; at < snapshot.processes.size(); ++at) {
    const size_t first = findings.size();
    for (const auto find : {find_in_memory, find_in_pauses, find_stalls, find_explicit_collections})
      find(snapshot.processes[at], findings);
    for (size_t each = first; each < findings.size(); ++each) findings[each].process = at;
  }
  return findings;
}

}  // namespace hookline
