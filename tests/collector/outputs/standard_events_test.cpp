// Class loads with and without durations, causes of collections and lock waits, in each output.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "metrics/books.h"
#include "outputs/comparison/comparison_table.h"
#include "outputs/json/json.h"
#include "outputs/json/reader.h"
#include "outputs/metrics/otel_names.h"
#include "outputs/page/highlights.h"
#include "outputs/stream/timeline_builder.h"
#include "outputs/stream/trace.h"
#include "outputs/text/table.h"
#include "support.h"
#include "verdicts.h"

namespace hookline::standard_events_test {
namespace {

using metrics_test::Books;
using metrics_test::values_of;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using Values = std::map<Labels, double>;

constexpr std::uint64_t ms = 1'000'000;

Row spans(std::string name, std::uint64_t count, std::uint64_t each_ms, Labels labels = {}) {
  return {std::move(name), std::move(labels), count,
          Durations{count * each_ms * ms, each_ms * ms, {{each_ms * ms, count}}}};
}

ProcessReport python(std::vector<Row> rows, int pid = 1) {
  return {pid, "python3 a.py", "cpython", {}, 10, std::move(rows)};
}

// It collected five times, and loaded 900 classes.
ProcessReport jvm() {
  return {2,
          "java Shop",
          "hotspot",
          {},
          10,
          {spans("gc", 5, 2, {{"collector", "Copy"}}),
           {"gc_cause", {{"cause", "Allocation Failure"}, {"collector", "Copy"}}, 4},
           {"gc_cause", {{"cause", "System.gc()"}, {"collector", "Copy"}}, 1},
           spans("gc_pause", 5, 2),
           {"vm_pause", {}, 0, Durations{}},
           {"class_load", {}, 900}}};
}

Snapshot report_of(std::vector<ProcessReport> processes) {
  return {10, "perf", std::move(processes), {}};
}

Observation running(ProcessReport report) {
  return {static_cast<std::uint64_t>(report.pid), 1, Phase::running, std::move(report)};
}

const Metric& metric_named(const Metrics& metrics, std::string_view name) {
  return metrics.at(
      static_cast<size_t>(std::ranges::find(metrics, name, &Metric::name) - metrics.begin()));
}

TEST(TimedLoads, TheirCounterIsThatOfPlainLoadsAndTheirDurationsAreAFurtherMetric) {
  const Labels json{{"class", "json"}};
  Row timed = spans("class_load", 2, 30, json);
  ++timed.count;  // an import that is under way
  const Metrics plain = Books{}.read({running(python({{"class_load", json, 3}}))});
  const Metrics metrics = Books{}.read({running(python({timed}))});
  const Metric& counter = metric_named(metrics, "hookline_class_load_total");
  EXPECT_EQ(metrics_test::render_prometheus({counter}),
            metrics_test::render_prometheus({metric_named(plain, "hookline_class_load_total")}));
  EXPECT_EQ(values_of(metrics, counter.name), (Values{{json, 3}}));

  const Metric& durations = metric_named(metrics, "hookline_class_load_duration_seconds");
  EXPECT_EQ(durations.kind, MetricKind::histogram);
  EXPECT_THAT(durations.help, HasSubstr("the loads inside it"));
  EXPECT_EQ(durations.points.at(0).histogram.count(), 2);
  EXPECT_EQ(durations.points.at(0).histogram.total_ns, 60 * ms);
  EXPECT_THAT(metrics_test::render_prometheus(plain), Not(HasSubstr("class_load_duration")));
}

TEST(TimedLoads, NamedClassesShareOneHistogramAndSoKeepTheirCounters) {
  constexpr size_t modules = 1000;
  std::vector<Row> rows;
  for (size_t at = 0; at < modules; ++at)
    rows.push_back(spans("class_load", 1, 1, {{"class", fmt::format("m{}", at)}}));
  const Metrics metrics = Books{}.read({running(python(rows))});
  EXPECT_EQ(values_of(metrics, "hookline_class_load_total").size(), modules);
  const std::vector<Point>& points =
      metric_named(metrics, "hookline_class_load_duration_seconds").points;
  ASSERT_EQ(points.size(), 1);
  EXPECT_EQ(points[0].labels, Labels{});
  EXPECT_EQ(points[0].histogram.count(), modules);
}

TEST(TimedLoads, TheirCounterTakesItsOpenTelemetryName) {
  const std::array names{OtelName{"cpython", "hookline_class_load_total", "vm.class.loaded",
                                  MetricKind::counter, "{class}", "Loads."}};
  const Metrics metrics = with_otel_names(
      Books{}.read({running(python({spans("class_load", 3, 1)})), running(jvm())}), names);
  EXPECT_EQ(values_of(metrics, "vm_class_loaded_total"), (Values{{{}, 3}}));
  EXPECT_EQ(values_of(metrics, "hookline_class_load_total"), (Values{{{}, 900}}));
  EXPECT_EQ(metric_named(metrics, "hookline_class_load_duration_seconds").points.size(), 1);
}

TEST(TimedLoads, BesideAJvmEachProcessKeepsItsOwnFigures) {
  const Snapshot snapshot = report_of({python({spans("class_load", 3, 20)}), jvm()});
  const std::string table = render_table(snapshot);
  EXPECT_THAT(table,
              AllOf(ContainsRegex("class_load +3 +0.3/s +60.0 ms"),
                    ContainsRegex("class_load +900 +90/s +- "), HasSubstr("Nothing was lost.")));
  EXPECT_EQ(render_table(parse_report(render_json(snapshot))), table);
  EXPECT_THAT(verdict_of("class_load.count > 900", snapshot), StartsWith("passed"));
  EXPECT_THAT(verdict_of("class_load.max > 10ms", snapshot), StartsWith("failed"));
  EXPECT_THAT(verdict_of("class_load.max > 1s", snapshot),
              AllOf(StartsWith("cannot judge"), HasSubstr("write 'cpython:class_load.max > 1s'")));
  EXPECT_THAT(verdict_of("cpython:class_load.max > 1s", snapshot), StartsWith("passed"));
  EXPECT_THAT(verdict_of("class_load.max > 1s", report_of({jvm()})),
              AllOf(HasSubstr("has no duration"), Not(HasSubstr("write"))));
}

TEST(TimedLoads, ASumOfWorkersGivesNoTimeThatIsOfOnlySome) {
  Snapshot snapshot =
      report_of({python({spans("class_load", 3, 20)}), python({{"class_load", {}, 7}}, 2)});
  snapshot.adds_up_workers = true;
  EXPECT_THAT(render_table(snapshot),
              AllOf(ContainsRegex("class_load +10 +1/s +- "), Not(HasSubstr("untimed")),
                    HasSubstr("Nothing was lost.")));
}

TEST(TimedLoads, AgainstPlainLoadsOnlyTheCountsChange) {
  const Labels json{{"class", "json"}};
  const Labels re{{"class", "re"}};
  const Comparison comparison = compare_reports(
      report_of({python({{"class_load", json, 1}, {"class_load", re, 1}})}),
      report_of({python({spans("class_load", 1, 500, json), spans("class_load", 3, 1, re)})}));
  EXPECT_THAT(render_table(comparison),
              AllOf(ContainsRegex("class_load +count +2 +4 +\\+100%"),
                    ContainsRegex("total +- +503 ms +-"), HasSubstr("Nothing was lost.")));
  const auto event =
      nlohmann::json::parse(render_json(comparison)).at("processes").at(0).at("events").at(0);
  EXPECT_EQ(event.at("change"), (nlohmann::json{{"count", 1}, {"rate", 1}}));
  EXPECT_EQ(event.at("rows").at(0).at("labels").at("class"), "re");
  EXPECT_THAT(verdict_of("class_load.count > +50%", comparison), StartsWith("failed"));
  EXPECT_THAT(verdict_of("class_load.total > +50%", comparison),
              AllOf(StartsWith("cannot judge"), HasSubstr("before, class_load has no duration")));
}

TEST(TimedLoads, OnTheTimelineTheyAreLoadsAtTheirStartAndNoPauses) {
  TimelineBuilder builder;
  builder.add(EventKind::class_load, 2 * ms, 50 * ms);
  builder.add(EventKind::class_load, 2 * ms + 1, 0);
  builder.add(EventKind::vm_pause, 9 * ms, 7);
  const Timeline timeline = std::move(builder).finish(60 * ms);
  EXPECT_THAT(timeline.slices,
              testing::ElementsAre(TimeSlice{2 * ms, 0, 0, 2}, TimeSlice{9 * ms, 1, 7, 0}));
  EXPECT_THAT(timeline.pauses, testing::ElementsAre(Pause{9 * ms, 7, true}));
}

TEST(TimedLoads, NestedImportsStayOnTheirThreadInATrace) {
  TraceWriter writer{0};
  writer.add({1, "python3"}, StreamEvent{"class_load", 1, "main", 2000, 1000});
  writer.add({1, "python3"}, StreamEvent{"class_load", 1, "main", 1000, 5000});
  EXPECT_THAT(writer.pending(),
              AllOf(HasSubstr(R"("ph":"X","pid":1,"tid":1,"ts":2.000,"dur":1.000)"),
                    HasSubstr(R"("ph":"X","pid":1,"tid":1,"ts":1.000,"dur":5.000)")));
}

TEST(TimedLoads, ThePageCountsThemAsLoads) {
  const auto highlights = find_highlights(report_of({python({spans("class_load", 3, 20)})}));
  ASSERT_EQ(highlights.size(), 2);
  EXPECT_EQ(highlights[0].figure, "3 loads");
}

TEST(GcCause, ItsMetricIsApartFromThatOfTheCollections) {
  const Metrics metrics = Books{}.read({running(jvm())});
  EXPECT_EQ(values_of(metrics, "hookline_gc_cause_total"),
            (Values{{{{"cause", "Allocation Failure"}, {"collector", "Copy"}}, 4},
                    {{{"cause", "System.gc()"}, {"collector", "Copy"}}, 1}}));
  EXPECT_THAT(metric_named(metrics, "hookline_gc_cause_total").help, HasSubstr("by their cause"));
  EXPECT_EQ(metric_named(metrics, "hookline_gc_duration_seconds").points.at(0).histogram.count(),
            5);
  EXPECT_EQ(values_of(metrics, "hookline_gc_total"), Values{});
}

TEST(GcCause, ACheckSelectsACauseAndCountsEachCollectionOnce) {
  Snapshot snapshot = report_of({jvm()});
  EXPECT_THAT(verdict_of("gc_cause{cause=System.gc()}.count == 1", snapshot), StartsWith("failed"));
  EXPECT_THAT(verdict_of("gc.count != 5", snapshot), StartsWith("passed"));
  EXPECT_THAT(verdict_of("gc_cause.count != 5", snapshot), StartsWith("passed"));
  snapshot.processes[0].lost = {.unpaired = 1, .cut_pauses = 1};
  EXPECT_THAT(verdict_of("gc_cause.count > 5", snapshot),
              AllOf(StartsWith("cannot judge"), HasSubstr("was cut")));
}

TEST(GcCause, ARuntimeThatWasNotWatchedForItOrForLockWaitsKeepsACheckFromPassing) {
  const Snapshot snapshot = report_of({python({spans("lock_wait", 2, 5)}), jvm()});
  EXPECT_THAT(verdict_of("gc_cause.count > 5", snapshot),
              AllOf(StartsWith("cannot judge"), HasSubstr("write 'hotspot:gc_cause")));
  EXPECT_THAT(verdict_of("lock_wait.max > 1s", snapshot),
              AllOf(StartsWith("cannot judge"), HasSubstr("write 'cpython:lock_wait")));
  EXPECT_THAT(verdict_of("cpython:lock_wait.max > 1s", snapshot), StartsWith("passed"));
}

TEST(LockWait, ItIsAHistogramAndNoStoppedTime) {
  const ProcessReport process = python({spans("gc_pause", 1, 100), spans("lock_wait", 4, 1000)});
  const Metrics metrics = Books{}.read({running(process)});
  EXPECT_EQ(
      metric_named(metrics, "hookline_lock_wait_duration_seconds").points.at(0).histogram.count(),
      4);
  EXPECT_THAT(render_table(report_of({process})), HasSubstr(", 1.0% stopped"));
}

}  // namespace
}  // namespace hookline::standard_events_test
