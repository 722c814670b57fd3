// A saved report, and then every output of it.
#include "base/text.h"
#include "fuzzing.h"
#include "model/stopped_time.h"
#include "outputs/checks/judgement.h"
#include "outputs/comparison/comparison_table.h"
#include "outputs/json/json.h"
#include "outputs/json/reader.h"
#include "outputs/page/page.h"
#include "outputs/profiles/folded.h"
#include "outputs/profiles/pprof.h"
#include "outputs/text/table.h"

namespace hookline::fuzz {
namespace {

template <typename Subject>
std::string written(void (*write)(const Subject&, const Sink&), const Subject& subject) {
  std::string text;
  write(subject, [&text](std::string_view piece) { text += piece; });
  return text;
}

size_t count_tags(std::string_view page) {
  size_t count = 0;
  for (size_t at = 0; (at = page.find("<script", at)) != std::string_view::npos; ++at) ++count;
  return count;
}

template <typename Subject>
void check_page(void (*write)(const Subject&, const Sink&), const Subject& subject) {
  static const size_t own_scripts = count_tags(written(write, Subject{}));
  const std::string page = written(write, subject);
  require(count_tags(page) == own_scripts, "a report adds no script to its page");
}

void check_conditions(const Snapshot& snapshot, const Comparison& comparison) {
  for (const char* text :
       {"gc.p99 > 1ms", "gc_pause.share > 5%", "method.self > 1s", "lost > 0",
        "hotspot:stopped.p50 < 1s", "stopped.share > 5%", "heap_after_gc_bytes.max > 1G",
        "heap_used_bytes{pool=*}.min < 1M", "threads.last > 9"})
    judge(parse_fail_condition(text), snapshot);
  for (const char* text :
       {"gc.p50 > +10%", "class_load.rate > +10%", "method.count > +1", "stopped.total > +1s",
        "heap_after_gc_bytes.max > +10%", "heap_used_bytes{pool=*}.last > +1M"})
    judge(parse_fail_condition(text), comparison);
}

const Snapshot& earlier_report() {
  static const Snapshot snapshot = parse_report(R"({"version": 1, "duration_seconds": 2,
    "processes": [{"pid": 1, "command": "shop", "runtime": "hookline", "events": [
      {"name": "gc", "labels": {"collector": "young"}, "count": 3, "seconds": 0.003,
       "max_seconds": 0.001, "sums": {"freed_bytes": 7}, "histogram_ns": [[1000000, 3]]},
      {"name": "class_load", "count": 0}],
      "stopped_fraction": 0.1,
      "gauges": [{"name": "heap_after_gc_bytes", "last": 2, "min": 1, "max": 3}]}]})");
  return snapshot;
}

Snapshot reopened(const std::string& json) {
  try {
    return parse_report(json);
  } catch (const Error& error) {
    require(false, "a report that hookline wrote opens", error.what() + json);
    throw;
  }
}

}  // namespace

void check_table_and_json(const Snapshot& snapshot) {
  require_safe_on_terminal(render_table(snapshot));
  const std::string json = render_json(snapshot);
  require_safe_on_terminal(json);
  const Snapshot again = reopened(json);
  require(again.processes.size() == snapshot.processes.size() && again.lost() == snapshot.lost() &&
              again.lost().unwatched == snapshot.lost().unwatched,
          "a saved report keeps its processes and losses", json);
  for (size_t process = 0; process < again.processes.size(); ++process) {
    const auto counts = [process](const Snapshot& of) {
      std::multiset<std::pair<std::string, std::uint64_t>> all;
      for (const Row& row : of.processes[process].rows)
        all.emplace(valid_utf8(row.name), row.count);
      return all;
    };
    require(counts(again) == counts(snapshot), "a saved report keeps its counts", json);
  }
}

void report(std::string_view input) {
  const auto snapshot = unless_refused([&] { return parse_report(input); });
  if (!snapshot) return;
  check_table_and_json(*snapshot);
  const Snapshot again = reopened(render_json(*snapshot));
  for (size_t at = 0; at < again.processes.size(); ++at) {
    const ProcessReport& first = snapshot->processes[at];
    require(again.processes[at].gauges == first.gauges &&
                again.processes[at].runtime_version == first.runtime_version,
            "a saved report keeps its gauges and versions");
    require(
        polled_stopped_ns(again.processes[at]).has_value() == polled_stopped_ns(first).has_value(),
        "a saved report neither loses nor invents polled time");
  }
  require(render_json(*snapshot).size() <= 1024 + 16 * input.size(),
          "the JSON stays in proportion");
  require_safe_on_terminal(written(write_folded, *snapshot));
  require(written(write_pprof, *snapshot).starts_with("\x1f\x8b"), "a profile is a gzip file");
  check_page(write_page, *snapshot);

  // One comparison for each input, since they are the slowest part.
  const Snapshot& before = input.size() % 3 == 0 ? earlier_report() : *snapshot;
  const Snapshot& after = input.size() % 3 == 1 ? earlier_report() : *snapshot;
  const Comparison comparison = compare_reports(before, after);
  require_safe_on_terminal(render_table(comparison));
  require_json(render_json(comparison));
  check_page(write_comparison_page, comparison);
  check_conditions(*snapshot, comparison);
}

}  // namespace hookline::fuzz
