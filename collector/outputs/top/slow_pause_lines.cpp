#include "outputs/top/slow_pause_lines.h"

#include <fmt/format.h>

#include "base/text.h"
#include "base/time.h"
#include "outputs/text/pause_table.h"
#include "outputs/top/listing.h"

namespace hookline::top {
namespace {

std::string length_of(std::uint64_t nanoseconds) { return format_seconds(in_seconds(nanoseconds)); }

std::string describe_latest(const SlowPause& pause, double age) {
  constexpr size_t max_cause_width = 80;
  const VerdictWords& verdict = words_of(pause.verdict);
  return fmt::format(
      "Latest slow pause: {}, {} of {}{}, {} ago. The time went on {}.", verdict.name,
      length_of(pause.duration_ns), hookline::name_of(pause.event),
      pause.cause.empty() ? "" : " (" + shorten(valid_utf8(pause.cause), max_cause_width) + ')',
      format_period(age), verdict.meaning);
}

std::string describe_evidence(const SlowPause& pause) {
  std::vector<std::string> parts;
  if (pause.to_safepoint_ns) parts.push_back(length_of(*pause.to_safepoint_ns) + " to safepoint");
  if (pause.cpu_ns) parts.push_back(length_of(*pause.cpu_ns) + " on a CPU");
  if (pause.run_queue_ns) parts.push_back(length_of(*pause.run_queue_ns) + " waiting for one");
  if (pause.major_faults) parts.push_back(with_commas(*pause.major_faults) + " major faults");
  if (pause.throttled) parts.emplace_back(*pause.throttled ? "throttled" : "not throttled");
  return parts.empty() ? "" : fmt::format("Evidence: {}.", fmt::join(parts, ", "));
}

std::string describe_totals(const SlowPauses& pauses) {
  const std::string verdicts = describe_verdicts(pauses);
  return verdicts.empty() ? "" : fmt::format("All slow pauses: {}.", verdicts);
}

}  // namespace

Lines slow_pause_lines(const Process& process, size_t width, Charset charset) {
  if (!process.latest_slow_pause) return {};
  const SlowPause& latest = *process.latest_slow_pause;
  Lines lines;
  const auto add = [&](const std::string& text, Style style) {
    if (text.empty()) return;
    for (Line& line : paragraph(legible(text, charset), style, width))
      lines.push_back(std::move(line));
  };
  add(describe_latest(latest, process.seconds_since_slow_pause()), Style::warning);
  add(describe_evidence(latest), Style::plain);
  add(describe_totals(process.report->slow_pauses), Style::plain);
  lines.emplace_back();
  return lines;
}

}  // namespace hookline::top
