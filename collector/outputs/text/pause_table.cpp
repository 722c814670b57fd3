#include "outputs/text/pause_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <tuple>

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

// The findings that have one code, in the workers of one service.
using FindingKind = std::tuple<std::string_view, std::optional<std::string>, std::string_view>;

}  // namespace

std::string describe_verdicts(const SlowPauses& pauses) {
  std::vector<std::string> parts;
  for (const auto& [verdict, name, meaning] : pause_verdicts) {
    if (const VerdictTotal& total = pauses.total_of(verdict); total.count != 0)
      parts.push_back(
          fmt::format("{} {} ({})", with_commas(total.count), name, time_cell(total.total_ns)));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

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
  std::string text = align_columns(lines, "lrrlrrrrl", "  ");
  if (const std::uint64_t count = pauses.total().count; count > shown.size())
    text +=
        fmt::format("  All {} slow pauses: {}\n", with_commas(count), describe_verdicts(pauses));
  return text;
}

// The workers of a server tend to share their troubles, so only the worst of each are spelled out.
std::string render_findings(const Snapshot& snapshot) {
  const std::vector<Finding> findings = find_findings(snapshot);
  std::map<FindingKind, std::vector<const Finding*>> kinds;
  for (const Finding& finding : findings) {
    const ProcessReport& process = snapshot.processes[finding.process];
    kinds[{process.command, process.service, finding.code}].push_back(&finding);
  }
  std::set<const Finding*> folded;
  std::string folds;
  for (auto& [kind, alike] : kinds) {
    if (alike.size() <= max_findings_of_one_kind) continue;
    std::ranges::stable_sort(alike, std::greater{}, &Finding::gravity);
    std::vector<int> pids;
    for (const Finding* finding : std::span{alike}.subspan(max_findings_of_one_kind)) {
      folded.insert(finding);
      pids.push_back(snapshot.processes[finding->process].pid);
    }
    std::ranges::sort(pids);
    folds += as_paragraph(fmt::format("Finding for {} [{}]: the same; see --json or --html.",
                                      describe_pids(pids), alike.front()->code));
  }
  std::string text;
  for (const Finding& finding : findings) {
    if (folded.contains(&finding)) continue;
    text += as_paragraph(fmt::format("Finding for pid {} [{}]: {} Next: {}",
                                     snapshot.processes[finding.process].pid, finding.code,
                                     finding.text, finding.advice));
  }
  text += folds;
  for (const ProcessReport& process : snapshot.processes) {
    if (const std::string doubt = describe_doubtful_growth(process); !doubt.empty())
      text += as_paragraph(fmt::format("Unclear in pid {}: {}", process.pid, doubt));
  }
  return text.empty() ? "" : text + '\n';
}

}  // namespace hookline
