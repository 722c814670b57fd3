#include "outputs/page/finding_list.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <span>

#include "model/stopped_time.h"
#include "model/wholeness.h"
#include "outputs/findings/findings.h"
#include "outputs/page/document.h"
#include "outputs/page/wording.h"

namespace hookline {
namespace {

// The others are folded away, so that a pool of workers does not push the charts off the screen.
constexpr size_t max_findings_shown = 5;

struct FindingTopic {
  int rank;                // the lowest comes first
  std::string_view place;  // the element of the page that has the evidence
  std::string_view link;
};

// A code that is not named here is a verdict.
FindingTopic topic_of(const Finding& finding) {
  const std::string_view code = finding.code;
  if (code == "killed_for_memory") return {0, "memory", "Show its memory"};
  if (code == "heap_full") return {1, "memory", "Show its memory"};
  if (code == "heap_growth" || code == "memory_growth") return {2, "memory", "Show its memory"};
  if (code == "cpu_limit") return {4, "process-table", "Show the process"};
  if (code == "allocation_stall") return {5, "event-table", "Show the collections"};
  if (code == "lock_wait") return {6, "event-table", "Show the waits"};
  if (code == "loop_stall") return {6, "event-table", "Show the stalls"};
  if (code == "explicit_gc") return {7, "event-table", "Show the collections"};
  if (finding.pause) return {3, "slow-table", "Show the pause"};
  return {3, "verdict-table", "Show the verdicts"};
}

// An option such as -XX:+UseZGC is set as code, so that no line ends after its hyphen.
std::string render_advice(std::string_view advice) {
  std::string html;
  for (size_t start = advice.find(" -"); start != std::string_view::npos;
       start = advice.find(" -")) {
    html += html_text(advice.substr(0, start + 1));
    advice.remove_prefix(start + 1);
    const std::string_view word = advice.substr(0, advice.find(' '));
    const std::string_view option = word.substr(0, word.find_last_not_of(".,)") + 1);
    html += fmt::format("<code>{}</code>", html_text(option));
    advice.remove_prefix(option.size());
  }
  return html + html_text(advice);
}

std::string render_finding_items(const Snapshot& snapshot, std::span<const Finding> findings) {
  std::string items;
  for (const Finding& finding : findings) {
    const ProcessReport& process = snapshot.processes[finding.process];
    const FindingTopic topic = topic_of(finding);
    items +=
        fill_template(page_asset("finding.html"),
                      {{"code", finding.code},
                       {"subject", html_text(process_name(snapshot, process))},
                       {"text", html_text(finding.text)},
                       {"advice", render_advice(finding.advice)},
                       {"place", topic.place},
                       {"link", topic.link},
                       {"process", std::to_string(finding.process)},
                       {"item", std::to_string(finding.pause.value_or(finding.row.value_or(0)))}});
  }
  return fmt::format("<ul class=\"findings\">{}</ul>", items);
}

bool has_unjudged_pauses(const ProcessReport& process) {
  if (process.slow_pauses.are_judged) return false;
  const std::optional<Row> pauses = sum_of_pauses(process.rows);
  if (!pauses) return process.polled_stopped_ns != 0U;  // polled, or not watched at all
  const bool are_all_short = pauses->durations && pauses->only_in_total() == 0 &&
                             !pauses->timed_fraction() && pauses->durations->max_ns < slow_pause_ns;
  return pauses->count != 0 && !are_all_short;
}

// "No findings" must not reassure the reader about what nobody looked at.
std::string describe_health(const Snapshot& snapshot) {
  if (snapshot.processes.empty()) return "No process was seen, so there was nothing to judge.";
  std::vector<std::string> gaps;
  const auto tell = [&](auto lacks, const char* before, const char* after) {
    const auto count = static_cast<size_t>(std::ranges::count_if(snapshot.processes, lacks));
    if (count == 0) return;
    gaps.push_back(fmt::format(
        "{}{}{}", before,
        count == snapshot.processes.size() ? "" : " for " + counted(count, "process"), after));
  };
  tell(has_unjudged_pauses, "The report has no verdicts",
       ", so a slow pause would not be named here.");
  tell(std::not_fn(is_growth_judged), "Growth of memory could not be judged",
       ": the watch was too short, or the report has too few readings.");
  for (const ProcessReport& process : snapshot.processes) {
    if (const std::string doubt = describe_doubtful_growth(process); !doubt.empty())
      gaps.push_back(fmt::format("Unclear in pid {}: {}", process.pid, doubt));
  }
  if (!Wholeness{snapshot}.is_whole())
    gaps.emplace_back("Some figures are incomplete: see the losses and notices.");
  if (gaps.empty()) return "Nothing in the pauses or the memory calls for action.";
  return fmt::to_string(fmt::join(gaps, " "));
}

}  // namespace

std::string render_finding_list(const Snapshot& snapshot) {
  std::vector<Finding> findings = find_findings(snapshot);
  if (findings.empty()) {
    return fmt::format("<p class=\"panel no-findings\"><strong>No findings.</strong> {}</p>",
                       describe_health(snapshot));
  }
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
    return std::pair{topic_of(finding).rank, -finding.gravity};
  });
  const std::span<const Finding> all = findings;
  const size_t shown = std::min(all.size(), max_findings_shown);
  std::string html = render_finding_items(snapshot, all.first(shown));
  if (shown < all.size()) {
    html += fmt::format("<details><summary>{}</summary>{}</details>",
                        counted(all.size() - shown, "more finding"),
                        render_finding_items(snapshot, all.subspan(shown)));
  }
  return html;
}

}  // namespace hookline
