// --fail-if on gauges, polled rows and polled stopped time.
#include <fmt/format.h>

#include "cli/fail_if.h"
#include "outputs/checks/judgement.h"
#include "outputs/json/json.h"
#include "outputs/json/reader.h"
#include "polled_reports.h"
#include "support.h"

namespace hookline::polled {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using Cases = std::vector<std::pair<const char*, const char*>>;

std::string lines_of(const Judgement& judgement) {
  return fmt::to_string(fmt::join(judgement.lines, "\n"));
}

// Each case is a condition, and a pattern for its verdict. A saved report must get the same one.
void expect_verdicts(const Snapshot& snapshot, const Cases& cases) {
  const Snapshot saved = parse_report(render_json(snapshot));
  for (const auto& [text, verdict] : cases) {
    const std::string lines = lines_of(judge(parse_fail_condition(text), snapshot));
    EXPECT_THAT(lines, ContainsRegex(std::string{"^"} + verdict));
    EXPECT_EQ(lines_of(judge(parse_fail_condition(text), saved)), lines);
  }
}

void expect_verdicts(const Snapshot& before, const Snapshot& after, const Cases& cases) {
  const Comparison comparison = compare_reports(before, after);
  for (const auto& [text, verdict] : cases)
    EXPECT_THAT(lines_of(judge(parse_fail_condition(text), comparison)),
                ContainsRegex(std::string{"^"} + verdict));
}

ProcessReport adapted(std::int64_t depth = 30) {
  ProcessReport process{9, "vm", "my", {}, 10, {{"my.job", {}, 1, Durations{ms, ms, {{ms, 1}}}}}};
  process.gauges = {{"my.depth", {}, 0, -5, depth},
                    {"my.cache_bytes", {{"kind", "code"}}, 600 * mib}};
  return process;
}

TEST(PolledChecks, ASizeIsReadAsPeopleTypeIt) {
  for (const auto& [size, bytes] :
       std::vector<std::pair<std::string, double>>{{"1G", 1073741824},
                                                   {"1g", 1073741824},
                                                   {"1GiB", 1073741824},
                                                   {"1Gi", 1073741824},
                                                   {"1 GiB", 1073741824},
                                                   {"1GB", 1e9},
                                                   {"1gb", 1e9},
                                                   {"1.5g", 1610612736},
                                                   {"512m", 536870912},
                                                   {"2K", 2048},
                                                   {"2kB", 2000},
                                                   {"1T", 1099511627776},
                                                   {"100B", 100},
                                                   {"100", 100},
                                                   {"0", 0}})
    EXPECT_EQ(parse_fail_condition("heap_used_bytes.max > " + size).limit, bytes) << size;
  EXPECT_EQ(parse_fail_condition("threads.max > 2k").limit, 2000);
  EXPECT_EQ(parse_fail_condition("my.cache_bytes.max > 5m").limit, 5242880);
  EXPECT_EQ(parse_fail_condition("my.job.max > 5m").limit, 300);
}

TEST(PolledChecks, AMistakeGetsItsCause) {
  for (const auto& [condition, reason] :
       Cases{{"heap_used_bytes > 1G", "write heap_used_bytes.max"},
             {"heap_used_byte.max > 1G", "did you mean 'heap_used_bytes'"},
             {"heap_used_bytes.p99 > 1G", "there are max, min and last"},
             {"threads.lsat > 1", "did you mean 'last'"},
             {"gc.min > 1ms", "only a gauge has a min"},
             {"heap_used_bytes.max > 50ms", "a size, such as"},
             {"heap_used_bytes.max > 80%", "a size, such as"},
             {"heap_used_bytes.max > 1,5G", "a size, such as"},
             {"heap_used_bytes.max > 1GG", "a size, such as"},
             {"heap_used_bytes.max > 1e9", "a size, such as"},
             {"heap_used_bytes.max > G", "a size, such as"},
             {"threads.max > 1GiB", "a number"},
             {"my.depth.max > 5x", "for a gauge"}})
    EXPECT_THAT(error_of([text = condition] { parse_fail_condition(text); }), HasSubstr(reason));
}

TEST(PolledChecks, AGaugeIsJudgedByItsReadingsAndNeverAddedUp) {
  expect_verdicts(
      report(),
      {{"heap_after_gc_bytes.max > 1G", "passed.*: 189 MiB in java Shop"},
       {"heap_after_gc_bytes.last >= 189M", "failed"},
       {"heap_after_gc_bytes.min < 7M", "passed.*7.00 MiB"},
       {"heap_used_bytes.max > 400M", "passed"},
       {"heap_used_bytes{pool=eden}.max > 200M", "failed.*: 250 MiB in pool=eden of java Shop"},
       {"heap_used_bytes{pool=*}.max > 250M", "passed.*pool=eden.*the closest of 2"},
       {"heap_used_bytes{pool=*}.last < 150M", "failed.*100 MiB in pool=eden"},
       {"hotspot:threads.max > 200", "failed.*1,500 in"}});
}

TEST(PolledChecks, AGaugeThatMayBeTooHighIsOnlyAnUpperBound) {
  Snapshot snapshot = report();
  snapshot.processes[0].gauges[3].is_upper_bound = true;
  expect_verdicts(snapshot, {{"heap_after_gc_bytes.max > 1G", "passed"},
                             {"heap_after_gc_bytes.max > 60M", "cannot judge.*too high"},
                             {"heap_after_gc_bytes.min < 1M", "cannot judge.*too high"}});
  expect_verdicts(snapshot, report(), {{"heap_after_gc_bytes.max > +10%", "cannot judge"}});
}

TEST(PolledChecks, AMissingGaugeNeverPasses) {
  expect_verdicts(report(),
                  {{"heap_used_bytes{pool=edn}.max > 1G", "cannot judge.*did you mean 'eden'"},
                   {"threads{pool=eden}.max > 1", "cannot judge.*has no label 'pool'"},
                   {"my.depth.max > 1", "cannot judge.*no process has the gauge my.depth"}});
  expect_verdicts(report({probed_jvm()}),
                  {{"threads.max > 1", "cannot judge.*no process has the gauge threads"}});
  expect_verdicts(report({jvm(), probed_jvm()}),
                  {{"threads.max > 2k", "cannot judge.*pid 8.*threads was not read"},
                   {"threads.max > 1k", "failed"}});
  expect_verdicts(report({jvm(), {2, "ruby a.rb", "ruby"}}),
                  {{"threads.max > 2k", "cannot judge.*write 'hotspot:threads.max > 2k'"},
                   {"hotspot:threads.max > 2k", "passed"}});
  expect_verdicts(report({jvm(), adapted()}),
                  {{"threads.max > 2k", "passed"}, {"my.depth.max > 30", "passed"}});
}

TEST(PolledChecks, AnAdaptersGaugeIsToldFromAnEvent) {
  Snapshot snapshot = report({adapted()});
  expect_verdicts(snapshot, {{"my.depth.max > 0", "failed.*30 in vm"},
                             {"my.job.max > 0", "failed.*1.00 ms in vm"},
                             {"my.depth.min < -4", "failed.*-5 in vm"},
                             {"my.cache_bytes{kind=code}.max > 512m", "failed.*600 MiB"},
                             {"my.cache_bytes.max > 1G", "cannot judge.*read only with labels"},
                             {"my.job.max > 50", "cannot judge.*my.job is an event"},
                             {"my.depth.max > 5ms", "cannot judge.*my.depth is a gauge"}});
  snapshot.processes[0].lost.map_full = 1;
  snapshot.processes[0].gauges.push_back({"heap_used_bytes", {{"pool", "a"}}, mib});
  expect_verdicts(snapshot, {{"heap_used_bytes{pool=*}.max > 1G", "cannot judge.*lost events"},
                             {"my.depth.max > 30", "cannot judge.*lost events"},
                             {"my.depth.max > 29", "failed.*at least 30"}});
  expect_verdicts(
      report({adapted(30)}), report({adapted(36)}),
      {{"my.depth.max > +10%", "failed.*30 became 36"}, {"my.job.max > +10%", "passed"}});
}

TEST(PolledChecks, ANoticeBlindsOnlyWhatItNames) {
  Snapshot snapshot = report();
  snapshot.notices = {{7, Code::event_unavailable, "heap_used_bytes has gaps"}};
  expect_verdicts(snapshot, {{"heap_used_bytes.max > 1G", "cannot judge.*has gaps"},
                             {"heap_used_bytes.min < 1M", "cannot judge"},
                             {"heap_used_bytes.last > 1G", "cannot judge"},
                             {"heap_used_bytes.max > 1M", "failed"},
                             {"threads.max > 2k", "passed"},
                             {"gc.count > 50", "passed"}});
  snapshot.notices[0].code = Code::stale_gauge;
  expect_verdicts(snapshot,
                  {{"heap_used_bytes.max > 1G", "cannot judge"}, {"threads.max > 2k", "passed"}});
  snapshot.notices[0] = {7, Code::event_unavailable, "gc_pause needs probes"};
  expect_verdicts(snapshot, {{"threads.max > 2k", "passed"}, {"stopped.share > 6%", "passed"}});
  snapshot.notices[0] = {7, NoticeCode::named("new"), "something went wrong"};
  expect_verdicts(snapshot,
                  {{"threads.max > 2k", "cannot judge"}, {"stopped.share > 6%", "cannot judge"}});
}

TEST(PolledChecks, TotalsAreExactAndSingleDurationsUnknown) {
  expect_verdicts(report(),
                  {{"gc.count == 41", "failed"},
                   {"gc.rate > 4.1/s", "passed"},
                   {"gc{collector=old}.total > 100ms", "passed.*: 100 ms"},
                   {"gc.share >= 4%", "failed"},
                   {"gc.max > 1h", "cannot judge.*only the total time of gc"},
                   {"gc.p50 > 1h", "cannot judge.*only the total time of gc"},
                   {"stopped_fraction > 0.05", "passed.*: 5% in"},
                   {"stopped.total > 499ms", "failed.*: 500 ms in"},
                   {"stopped.max > 1h", "cannot judge.*polled as one total"},
                   {"stopped.count > 1M", "cannot judge.*polled as one total"},
                   {"stopped{operation=x}.total > 1h", "cannot judge.*polled as one total"},
                   {"gc_pause.share > 50%", "cannot judge.*polled as one total"},
                   {"vm_pause.total > 1h", "cannot judge.*polled as one total"},
                   {"lost > 0", "passed"}});
  ProcessReport straddling = jvm();
  straddling.rows = {spans("gc", {}, 0, 900)};
  expect_verdicts(report({straddling}),
                  {{"gc.total > 800ms", "failed"}, {"gc.max > 800ms", "cannot judge"}});
}

TEST(PolledChecks, AChangeIsThatOfTheMostExtremeProcess) {
  expect_verdicts(
      report({jvm(1, 200), jvm(2, 50)}), report({jvm(3, 320)}),
      {{"heap_after_gc_bytes.max > +10%", "failed.*200 MiB became 320 MiB ..60.0%. in java Shop"},
       {"heap_after_gc_bytes.max > +120M", "passed"},
       {"heap_after_gc_bytes.last > +100M", "failed"},
       {"heap_after_gc_bytes.max < -1M", "passed"},
       {"heap_used_bytes{pool=*}.max > +1%", "passed.*the closest of 2"},
       {"stopped.share > +1%", "passed"}});
  ProcessReport renamed = jvm();
  renamed.gauges[1].labels[0].second = "young";
  expect_verdicts(report(), report({renamed}),
                  {{"heap_used_bytes{pool=*}.max > +1%", "cannot judge.*pool=eden"}});
  expect_verdicts(report({probed_jvm()}), report(),
                  {{"threads.max > +10%", "cannot judge.*before"},
                   {"stopped.total < -10%", "failed.*1.50 s became 500 ms"}});
  expect_verdicts(report(), report({jvm(), probed_jvm()}),
                  {{"threads.max > +10%", "cannot judge.*not every process"},
                   {"stopped.share > +99%", "failed.*5% became 10%"},
                   {"gc.max > +10%", "cannot judge"},
                   {"gc_pause.total > +10%", "cannot judge"}});
}

TEST(PolledChecks, TheChoiceOfEventsDoesNotRefuseAGauge) {
  TraceOptions options;
  options.selection.patterns = {"gc"};
  options.outputs.fail_if = {"threads.max > 5", "my.depth.last > 5"};
  EXPECT_EQ(error_of([&options] { return FailIf{options}; }), "nothing was thrown");
}

}  // namespace
}  // namespace hookline::polled
