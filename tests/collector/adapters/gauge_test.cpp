// A [[gauge]] table, from its text to the report.
#include "adapters/adapter_file.h"
#include "outputs/checks/judgement.h"
#include "sources/uprobe/governor/marks.h"
#include "sources/uprobe/plan/plan.h"
#include "sources/uprobe/switches.h"
#include "sources/uprobe/tally.h"
#include "support.h"

namespace hookline {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Adapter with_gauge(const std::string& rest) {
  return parse_adapter("runtime = 'db'\n[[gauge]]\n" + rest, "db.toml");
}

const std::string depth_gauge = "name = 'depth'\nprobe = 'queue'\nvalue = 'arg1'\n";

TEST(AdapterGauge, OnlyAStandardNameStaysAsItIs) {
  const auto named = [](const std::string& name) {
    return with_gauge("name = '" + name + "'\nprobe = 'p'\nvalue = 'arg0'").events.at(0).name;
  };
  EXPECT_EQ(named("threads"), "threads");
  EXPECT_EQ(named("depth"), "db.depth");
  EXPECT_EQ(named("gc"), "db.gc");
}

TEST(AdapterGauge, AMistakeNamesItsFileLineAndFix) {
  const std::pair<std::string, const char*> cases[] = {
      {"name = 'a'\nprobe = 'p'", "db.toml:2: key 'value': is missing; name the argument"},
      {"name = 'a'\nvalue = 'arg0'", "db.toml:2: key 'probe': must name the probe"},
      {"name = 'a.b'", "db.toml:3: key 'name': 'a.b' may hold only letters, digits and _"},
      {"name = 'a'\nprobe = 'p'\nvalue = '{arg0}'",
       "db.toml:5: key 'value': '{arg0}' is not an argument; write arg0 to arg11"},
      {depth_gauge + "begin = 'b'", "db.toml:6: key 'begin': unknown key; the keys here are"},
      {depth_gauge + "switch = 's'", "db.toml:6: key 'switch': there is no [switches.s]"},
      {depth_gauge + "labels.a = '{arg0}{arg0}{arg0}{arg0}{arg0}{arg0}{arg0}{arg0}{arg0}'",
       "db.toml:6: key 'labels': a gauge's labels may read at most 8 values"},
      {depth_gauge + "[[gauge]]\n" + depth_gauge,
       "db.toml:7: key 'name': this gauge is given twice"},
      {depth_gauge + "[[event]]\nname = 'depth'\nprobe = 'p'",
       "db.toml:3: key 'name': an [[event]] has this name too; rename one"}};
  for (const auto& [text, expected] : cases)
    EXPECT_THAT(error_of([&text = text] { with_gauge(text); }), HasSubstr(expected));
}

TEST(AdapterGauge, ItsSiteReadsTheLabelsAndThenTheValueAndIsNeverStreamed) {
  ProbeFile file;
  file.machine = this_machine;
  file.sites = {{"db", "queue", parse_arguments("8@$5 -4@$6", Machine::x86_64), 64}};
  const Plan plan = make_plan(file, "file", {with_gauge(depth_gauge + "labels.id = '{arg0}'")},
                              {.patterns = {}, .streams = true});
  ASSERT_EQ(plan.sites.size(), 1);
  const PlannedSite& site = plan.sites[0];
  EXPECT_EQ(site.description.flags, HL_IS_GAUGE);
  EXPECT_EQ(site.description.operand_count, 2);
  EXPECT_EQ(site.arguments.at(1).constant, 6);
  EXPECT_EQ(site.arguments.at(1).slot, HL_GAUGE_LAST);
}

RawRow row_of_readings(std::uint64_t label, std::uint64_t time, const Gauge& figures) {
  RawRow row;
  row.totals.count = 3;
  row.totals.values[0] = label;
  row.totals.values[HL_GAUGE_TIME] = time;
  row.totals.values[HL_GAUGE_LAST] = static_cast<std::uint64_t>(figures.last);
  row.totals.values[HL_GAUGE_MIN] = static_cast<std::uint64_t>(figures.min) ^ HL_MIN_MASK;
  row.totals.values[HL_GAUGE_MAX] = static_cast<std::uint64_t>(figures.max) ^ HL_MAX_MASK;
  return row;
}

TEST(AdapterGauge, RowsWithOneSpellingMergeAndTheOverflowRowIsALoss) {
  const Adapter adapter =
      with_gauge(depth_gauge + "labels.id = { text = '{arg0}', names = { 1 = 'a', 2 = 'a' } }");
  RawCounts counts;
  counts.rows[{0, 4}] = row_of_readings(1, 900, {"", {}, -5, -7, -2});
  counts.rows[{0, 5}] = row_of_readings(2, 800, {"", {}, 30, 10, 40});
  counts.rows[{0, 6}] = row_of_readings(3, 700, {"", {}, 0, INT64_MIN, INT64_MAX});
  counts.rows[{0, 7}] = {};  // its first reading is still on its way
  counts.rows[{0, HL_OVERFLOW_ROW}] = row_of_readings(0, 999, {"", {}, 1});
  ProcessReport report;
  tally(report, counts, {{0, adapter.events.data()}}, true);
  EXPECT_THAT(report.gauges, ElementsAre(Gauge{"db.depth", {{"id", "3"}}, 0, INT64_MIN, INT64_MAX},
                                         Gauge{"db.depth", {{"id", "a"}}, -5, -7, 40}));
  EXPECT_THAT(report.rows, IsEmpty());
  EXPECT_EQ(report.lost, Losses{.map_full = 3});
}

TEST(AdapterGauge, AFloatingPointValueIsRefused) {
  ProbeFile file;
  file.machine = this_machine;
  file.sites = {{"db", "queue", parse_arguments("8@$5 8f@8(%rsp)", Machine::x86_64), 64}};
  const Plan plan = make_plan(file, "file", {with_gauge(depth_gauge)}, {});
  EXPECT_THAT(plan.sites, IsEmpty());
  EXPECT_THAT(plan.notices.at(0).text, HasSubstr("arg1 is a floating-point number"));
}

TEST(AdapterGauge, ASwitchIsOffUntilThereIsAReading) {
  const Adapter adapter =
      with_gauge(depth_gauge + "switch = 's'\n[switches.s]\nvariable = 'V'\nvalue = '1'");
  const auto notices_with = [&adapter](std::vector<Gauge> gauges) {
    const Entry entry{};
    EntryReading reading{.entry = entry, .probed = {{0, adapter.events.data()}}};
    reading.seen.report.gauges = std::move(gauges);
    explain_switches(reading, {}, adapter, {});
    return reading.seen.notices;
  };
  EXPECT_THAT(notices_with({}).at(0).text, HasSubstr("db.depth is off in this process"));
  EXPECT_THAT(notices_with({{"db.depth"}}), IsEmpty());
}

TEST(AdapterGauge, OneThatWasSuspendedPassesNoCheck) {
  Observation seen;
  seen.report.pid = 7;
  seen.report.gauges = {{"db.depth"}, {"threads"}};
  GapsByEvent gaps;
  gaps["db.depth"].add(moment_at(1000), moment_at(2000));
  mark_partly_observed(seen, gaps, 0.02);
  ASSERT_EQ(seen.notices.size(), 1);
  EXPECT_THAT(seen.notices[0].text, HasSubstr("db.depth was read for only part of the time"));

  seen.report.seconds = 10;
  const auto verdict = [&seen](const char* condition) {
    return judge(parse_fail_condition(condition), Snapshot{10, "perf", {seen.report}, seen.notices})
        .lines.at(0);
  };
  EXPECT_THAT(verdict("db.depth.max > 100"), HasSubstr("cannot judge"));
  EXPECT_THAT(verdict("lost > 0"), HasSubstr("cannot judge"));
  EXPECT_THAT(verdict("threads.max > 100"), HasSubstr("passed"));
}

}  // namespace
}  // namespace hookline
