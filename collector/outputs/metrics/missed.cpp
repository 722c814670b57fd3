#include "outputs/metrics/missed.h"

#include <string_view>

namespace hookline {
namespace {

// A subject without an order has never had probes.
bool was_largely_missed(const Observation& seen) {
  return seen.phase == Phase::ended &&
         (seen.order == 0 || seen.report.seconds < seconds_of(late_attach_limit));
}

}  // namespace

std::set<std::string> reasons_for_missed_events(const Observation& seen) {
  std::set<std::string> reasons;
  for (const Notice& notice : seen.notices) {
    if (notice.pid == 0) continue;
    if (notice.code.has(CodeMeaning::code_untraced)) reasons.insert(notice.code.name());
    // A fork runs probed code at once, but a new program starts in its loader.
    if (notice.code == Code::late_attach && was_largely_missed(seen))
      reasons.insert(seen.forked ? "short_fork" : "short_process");
  }
  return reasons;
}

bool is_container_plumbing(const Observation& seen) {
  const ProcessReport& report = seen.report;
  if (seen.order != 0 || !report.runtime.empty()) return false;
  // CRI-O's own pause image calls it `pod`.
  if (report.pid == 1 && (report.command == "pause" || report.command == "pod")) return true;
  return report.command == "runc" || report.command.starts_with("runc:[");
}

}  // namespace hookline
