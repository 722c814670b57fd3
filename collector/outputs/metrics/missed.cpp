#include "outputs/metrics/missed.h"

#include <algorithm>
#include <array>
#include <string_view>

namespace hookline {
namespace {

constexpr std::array<std::string_view, 8> codes_of_untraced_code{
    "attach_failed", "unreadable_file", "bad_note",           "bad_lane",
    "leader_exited", "code_copied",     "foreign_breakpoint", "interrupted"};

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
    if (std::ranges::count(codes_of_untraced_code, notice.code) != 0) reasons.insert(notice.code);
    // A fork runs probed code at once, but a new program starts in its loader.
    if (notice.code == "late_attach" && was_largely_missed(seen))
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
