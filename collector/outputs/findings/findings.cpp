#include "outputs/findings/findings.h"

#include "base/text.h"
#include "outputs/findings/parts.h"

namespace hookline {

std::string quote_in_finding(std::string_view text) {
  constexpr size_t max_width = 160;
  return shorten(printable(text), max_width);
}

std::vector<Finding> find_findings(const Snapshot& snapshot) {
  std::vector<Finding> findings;
  for (size_t at = 0; at < snapshot.processes.size(); ++at) {
    const size_t first = findings.size();
    for (const auto find : {find_in_memory, find_in_pauses, find_explicit_collections})
      find(snapshot.processes[at], findings);
    for (size_t each = first; each < findings.size(); ++each) findings[each].process = at;
  }
  return findings;
}

}  // namespace hookline
