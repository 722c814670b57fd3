// The names, labels and values that an observation gives.
#include <fmt/core.h>

#include "books.h"
#include "support.h"

namespace hookline {
namespace {

using namespace metrics_test;
using testing::HasSubstr;
using testing::Not;

TEST(Samples, AFieldThatClashesGetsAPrefixAndANameIsMadeValid) {
  Observation seen = ticks(7, 0);
  seen.report.rows = {
      {"a-b.c", {{"pid", "1"}, {"field_pid", "2"}, {"le", "3"}, {"__x", "4"}, {"y", ""}}, 5}};
  EXPECT_THAT(
      Books{}.text({seen}),
      HasSubstr(R"(hookline_a_b_c_total{pid="7",command="shop",runtime="hookline",field___x="4",)"
                R"(field_field_pid="2",field_le="3",field_pid="1"} 5)"));
}

TEST(Samples, AnAmountNamedTotalHasAnOtlpNameThatPrometheusKeepsApartFromTheCount) {
  Observation seen = ticks(7, 2);
  seen.report.rows[0].sums = {{"total", 30}, {"tax_total", 4}};
  std::map<std::string, std::string> renamed;
  for (const Metric& metric : Books{}.read({seen})) {
    if (!metric.otlp_name.empty()) renamed[metric.name] = metric.otlp_name;
  }
  EXPECT_THAT(renamed, testing::ElementsAre(testing::Pair("hookline_app_tick_total_total",
                                                          "hookline_app_tick_totals_total")));
}

TEST(Samples, ABucketIncludesItsBoundAndTheTextIsCumulative) {
  Observation seen = ticks(7, 0);
  seen.report.rows = {{"gc_pause",
                       {},
                       9,
                       Durations{1'500'000'000, 0, {{10'000, 1}, {10'001, 2}, {UINT64_MAX, 4}}}}};
  const std::string text = Books{}.text({seen});
  for (const char* line : {"le=\"1e-05\"} 1\n", "le=\"2.5e-05\"} 3\n", "le=\"10\"} 3\n",
                           "le=\"+Inf\"} 7\n", "\"} 1.5\n", "hookline\"} 7\n"})
    EXPECT_THAT(text, HasSubstr(line));
}

// A receiver counts a series' first value only if its start lies in the window of the query.
TEST(Samples, ALateSeriesStartsWhenItWasLastMissingAndNotWithItsProcess) {
  Books books;
  Observation seen = ticks(7, 1);
  seen.report.seconds = 3600;
  const WallClock::time_point before = WallClock::now();
  const WallClock::time_point first = books.read({seen}).at(0).points.at(0).since;
  EXPECT_LT(first, before - 59min);
  seen.report.rows.push_back({"app.tick", {{"who", "late"}}, 50});
  const Metrics metrics = books.read({seen});
  EXPECT_EQ(metrics.at(0).points.at(0).since, first);
  EXPECT_GE(metrics.at(0).points.at(1).since, before);
}

TEST(Samples, PolledFiguresAreCountersAndFeedNoHistogram) {
  Observation seen = ticks(7, 0);
  seen.report.rows = {{"gc", {{"collector", "Copy"}}, 4, Durations{1'500'000'000, 0, {}}}};
  seen.report.rows[0].source = RowSource::counter;
  seen.report.polled_stopped_ns = 1'750'000'000;
  const Metrics metrics = Books{}.read({seen});
  using Values = std::map<Labels, double>;
  EXPECT_EQ(values_of(metrics, "hookline_gc_total"), (Values{{{{"collector", "Copy"}}, 4}}));
  EXPECT_EQ(values_of(metrics, "hookline_gc_seconds_total"),
            (Values{{{{"collector", "Copy"}}, 1.5}}));
  EXPECT_EQ(values_of(metrics, "hookline_stopped_seconds_total").at({}), 1.75);
  EXPECT_THAT(render_prometheus(metrics), Not(HasSubstr("duration_seconds")));
}

TEST(Samples, AGaugeNeverTakesANameThatAnotherTypeCanHave) {
  Observation seen = ticks(7, 1);
  seen.report.gauges = {{"app.tick_total"}, {"app.row_count"}, {"collector.series"}};
  const std::string text = Books{}.text({seen});
  for (const char* type : {"app_tick_total counter", "app_tick_total_value gauge",
                           "app_row_count gauge", "collector_series_value gauge"})
    EXPECT_THAT(text, HasSubstr(fmt::format("# TYPE hookline_{}\n", type)));
}

TEST(Identity, ASidecarNamesOnlyTheProcessesOfItsOwnPod) {
  const Identity identity{{"pid", "command"}, {"web-0", "shop", "ours"}};
  Observation seen = ticks(1, 0);
  EXPECT_EQ(identity.labels_of(seen), (Labels{{"runtime", "hookline"},
                                              {"pod_uid", "ours"},
                                              {"k8s_pod", "web-0"},
                                              {"k8s_namespace", "shop"}}));
  seen.pod_uid = "theirs";
  EXPECT_EQ(identity.labels_of(seen), (Labels{{"runtime", "hookline"}, {"pod_uid", "theirs"}}));
}

TEST(Ledger, AScraperSeesTheFirstSlowPauseAndAKillAsIncreases) {
  Books books;
  Observation seen = ticks(7, 0);
  EXPECT_TRUE(values_of(books.read({seen}), "hookline_slow_pauses_total").empty());

  seen.report.slow_pauses.are_judged = true;
  seen.report.memory.resident_bytes = 4096;
  const Labels throttled{{"verdict", "throttled"}};
  const Metrics first = books.read({seen}, 1s, prometheus);
  EXPECT_EQ(values_of(first, "hookline_slow_pauses_total").size(), pause_verdicts.size());
  EXPECT_EQ(values_of(first, "hookline_slow_pause_seconds_total").at(throttled), 0);
  EXPECT_EQ(values_of(first, "hookline_oom_kills_total").at({}), 0);
  EXPECT_EQ(values_of(first, "hookline_resident_memory_bytes").at({}), 4096);
  books.read({seen}, 70s, prometheus);

  for (int pause = 0; pause < 2; ++pause)
    seen.report.slow_pauses.add({.duration_ns = 250'000'000, .verdict = PauseVerdict::throttled});
  seen.report.memory.was_killed = true;
  seen.phase = Phase::ended;
  books.end(seen);
  const Metrics last = books.read({}, 30s, prometheus);
  EXPECT_EQ(values_of(last, "hookline_slow_pauses_total").at(throttled), 2);
  EXPECT_EQ(values_of(last, "hookline_slow_pause_seconds_total").at(throttled), 0.5);
  EXPECT_EQ(values_of(last, "hookline_oom_kills_total").at({}), 1);
}

}  // namespace
}  // namespace hookline
