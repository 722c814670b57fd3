#include "outputs/text/pause_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <span>

#include "base/columns.h"
#include "base/time.h"
#include "model/shared_notice.h"
#include "outputs/findings/findings.h"
#include "outputs/text/cells.h"

namespace hookline {
namespace {

constexpr size_t max_pauses_shown = 5;
constexpr size_t max_findings_of_one_kind = 3;
constexpr size_t max_cause_width = 40;

std::string time_cell(std::optional<std::uint64_t> nanoseconds) {
  return nanoseconds ? format_seconds(in_seconds(*nanoseconds)) : "-";
}

Cells cells_of_pause(const SlowPause& pause) {
  return {pause.cause.empty() ? std::string{name_of(pause.event)}
                              : shorten(printable(pause.cause), max_cause_width),
          fmt::format("{:.2f} s", in_seconds(pause.at_ns)),
          time_cell(pause.duration_ns),
          std::string{words_of(pause.verdict).name},
          time_cell(pause.to_safepoint_ns),
          time_cell(pause.cpu_ns),
          time_cell(pause.run_queue_ns),
          pause.major_faults ? with_commas(*pause.major_faults) : "-",
          !pause.throttled   ? "-"
          : *pause.throttled ? "yes"
                             : "no"};
}

std::string describe_verdicts(const SlowPauses& pauses) {
  std::vector<std::string> parts;
  for (const auto& [verdict, name, meaning] : pause_verdicts) {
    if (const VerdictTotal& total = pauses.total_of(verdict); total.count != 0)
      parts.push_back(
          fmt::format("{} {} ({})", with_commas(total.count), name, time_cell(total.total_ns)));
  }
  return fmt::format("  All {} slow pauses: {}\n", with_commas(pauses.total().count),
                     fmt::join(parts, ", "));
}

}  // namespace

std::string render_slow_pauses(const ProcessReport& process) {
  const SlowPauses& pauses = process.slow_pauses;
  if (pauses.longest.empty()) return "";
  const auto shown =
      std::span{pauses.longest}.first(std::min(max_pauses_shown, pauses.longest.size()));
  std::vector<Cells> lines{{"SLOW PAUSE", "AT", "TOOK", "VERDICT", "TO STOP", "ON CPU", "RUN QUEUE",
                            "FAULTS", "THROTTLED"}};
  for (const SlowPause& pause : shown) lines.push_back(cells_of_pause(pause));
  constexpr size_t to_stop_column = 4;
  if (std::ranges::none_of(
          shown, [](const SlowPause& pause) { return pause.to_safepoint_ns.has_value(); })) {
    for (Cells& cells : lines) cells[to_stop_column].clear();
  }
  return align_columns(lines, "lrrlrrrrl", "  ") +
         (pauses.total().count > shown.size() ? describe_verdicts(pauses) : "");
}

// The workers of a server tend to share their troubles, so only a few of each are spelled out.
std::string render_findings(const Snapshot& snapshot) {
  std::map<std::pair<std::string_view, std::string_view>, std::vector<int>> pids_by_kind;
  std::string text;
  for (const Finding& finding : find_findings(snapshot)) {
    const ProcessReport& process = snapshot.processes[finding.process];
    std::vector<int>& pids = pids_by_kind[{process.command, finding.code}];
    pids.push_back(process.pid);
    if (pids.size() > max_findings_of_one_kind) continue;
    text += as_paragraph(fmt::format("Finding for pid {} [{}]: {} Next: {}", process.pid,
                                     finding.code, finding.text, finding.advice));
  }
  for (auto& [kind, pids] : pids_by_kind) {
    if (pids.size() <= max_findings_of_one_kind) continue;
    const std::span rest = std::span{pids}.subspan(max_findings_of_one_kind);
    std::ranges::sort(rest);
    text += as_paragraph(fmt::format("Finding for {} [{}]: the same; see --json or --html.",
                                     describe_pids(rest), kind.second));
  }
  for (const ProcessReport& process : snapshot.processes) {
    if (const std::string doubt = describe_doubtful_growth(process); !doubt.empty())
      text += as_paragraph(fmt::format("Unclear in pid {}: {}", process.pid, doubt));
  }
  return text.empty() ? "" : text + '\n';
}

}  // namespace hookline
