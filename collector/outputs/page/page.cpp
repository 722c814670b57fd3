#include "outputs/page/page.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "outputs/page/document.h"
#include "outputs/page/finding_list.h"
#include "outputs/page/highlights.h"
#include "outputs/page/page_data.h"
#include "outputs/page/wording.h"

namespace hookline {
namespace {

constexpr size_t max_title_length = 100;

std::string render_highlights(const std::vector<Highlight>& highlights) {
  std::string html;
  for (const Highlight& highlight : highlights) {
    html += fill_template(page_asset("highlight.html"),
                          {{"topic", highlight.topic},
                           {"level", highlight.is_warning ? "warning" : "plain"},
                           {"section", highlight.section},
                           {"process", highlight.process ? std::to_string(*highlight.process) : ""},
                           {"title", html_text(highlight.title)},
                           {"figure", html_text(highlight.figure)},
                           {"name", html_text(highlight.name)},
                           {"subject", html_text(highlight.subject)},
                           {"text", html_text(highlight.text)}});
  }
  return html;
}

std::string title_of(const Snapshot& snapshot) {
  const auto& processes = snapshot.processes;
  if (processes.empty()) return "No process was seen";
  std::string first = shorten(printable(title_of_process(processes.front())), max_title_length);
  if (processes.size() == 1) return first;
  const bool are_alike = std::ranges::all_of(processes, [&](const ProcessReport& process) {
    return title_of_process(process) == title_of_process(processes.front());
  });
  if (are_alike) return fmt::format("{} × {}", processes.size(), first);
  return fmt::format("{} and {}", first, counted(processes.size() - 1, "other process"));
}

std::string describe_period(double seconds, std::optional<std::int64_t> started_unix_ms) {
  const std::string date = started_unix_ms ? format_date(*started_unix_ms) : "";
  return format_seconds(seconds) + (date.empty() ? "" : " from " + date);
}

}  // namespace

void write_page(const Snapshot& snapshot, const Sink& sink) {
  std::vector<Highlight> found = find_highlights(snapshot);
  // The title names a report's only process.
  if (snapshot.processes.size() == 1) {
    for (Highlight& highlight : found) highlight.subject.clear();
  }
  const std::string highlights = render_highlights(found);
  sink(render_document(
      {.kind = "report",
       .title = title_of(snapshot),
       .subtitle = "Watched for " + describe_period(snapshot.seconds, snapshot.started_unix_ms),
       .body =
           fill_template(page_asset("report.html"),
                         {{"findings", render_finding_list(snapshot)}, {"highlights", highlights}}),
       .data = page_data(snapshot),
       .scripts = {"time_plot.js", "timelines.js", "verdicts.js", "pause_plot.js", "memory_plot.js",
                   "stacks.js", "call_tree.js", "flame.js", "flame_choice.js", "report_tables.js",
                   "report_data.js", "report.js"}}));
}

void write_comparison_page(const Comparison& comparison, const Sink& sink) {
  const auto& [before, after, processes, warnings] = comparison;
  const std::string highlights = render_highlights(find_changes(comparison));
  sink(render_document(
      {.kind = "comparison",
       .title = fmt::format("{} → {}", base_name(before.name), base_name(after.name)),
       .subtitle = fmt::format("Before: watched for {}. After: for {}.",
                               describe_period(before.seconds, before.started_unix_ms),
                               describe_period(after.seconds, after.started_unix_ms)),
       .body = fill_template(page_asset("comparison.html"), {{"highlights", highlights}}),
       .data = page_data(comparison),
       .scripts = {"comparison.js"}}));
}

}  // namespace hookline
