#include <bit>
#include <nlohmann/json.hpp>
#include <random>

#include "adapters/expression.h"
#include "model/notices.h"
#include "outputs/json/json.h"
#include "outputs/text/table.h"
#include "sources/uprobe/tally.h"
#include "support.h"

namespace hookline {
namespace {

using testing::HasSubstr;

std::uint64_t bucket_of(std::uint64_t nanoseconds) {
  if (nanoseconds < HL_SUB_BUCKETS) return nanoseconds;
  const auto dropped = static_cast<unsigned>(std::bit_width(nanoseconds) - 1 - HL_SUB_BUCKET_BITS);
  return middle_of_bucket(dropped + 1, (nanoseconds >> dropped) % HL_SUB_BUCKETS);
}

TEST(Percentiles, AreWithinFivePercentOfTheTrueValue) {
  std::mt19937_64 random{7};
  for (int round = 0; round < 300; ++round) {
    std::vector<std::uint64_t> values(1 + random() % 400);
    Durations durations;
    for (std::uint64_t& value : values) {
      value = 1 + (random() >> (20 + random() % 44));
      ++durations.histogram[bucket_of(value)];
      durations.max_ns = std::max(durations.max_ns, value);
    }
    std::ranges::sort(values);
    for (const unsigned percent : {50U, 99U}) {
      const double truth =
          static_cast<double>(values[(values.size() * percent + 99) / 100 - 1]) / 1e9;
      ASSERT_NEAR(durations.percentile_seconds(percent), truth, 0.05 * truth);
    }
  }
}

TEST(Tally, RowsThatSpellTheSameLabelAreOne) {
  EventRule event{"db", "db.query", {"db:start"}, {"db:done"}};
  event.labels = {
      {"kind", parse_label_text("{str(arg0)}"), false, {{"a.b", "named"}}, {{"/", "."}}}};
  RawCounts counts;
  counts.texts = {{1, "a/b"}, {2, "a.b"}};
  counts.rows[{0, 100}].totals = {3, 0, 3, 30, 10, 0, {1}, 0};
  counts.rows[{0, 104}].totals = {4, 0, 2, 50, 40, 0, {2}, 0};
  counts.rows[{0, HL_OVERFLOW_ROW}].totals = {0, 0, 0, 0, 0, 2, {}, 0};
  counts.losses.ends_without_begin = 5;
  ProcessReport report;
  tally(report, counts, {{0, &event}}, true);
  ASSERT_EQ(report.rows.size(), 1);
  EXPECT_EQ(report.rows[0].labels, (Labels{{"kind", "named"}}));
  EXPECT_EQ(report.rows[0].count, 7);
  EXPECT_EQ(report.lost.unpaired, 7);
}

Snapshot sample() {
  const Durations pauses{250'000'000, 8'000'000, {{2'000'000, 100}, {8'000'000, 1}}};
  ProcessReport process{4711, "java Churn", "hotspot", std::nullopt, 2.0};
  process.has_vm_pauses = true;
  process.rows = {{"gc_pause", {}, 101, pauses},
                  {"class_load", {{"class", "\x1b[31m\"x\""}}, 1423},
                  {"method", {{"method", "Main.run"}}, 1, Durations{}}};
  process.lost.unpaired = 1;
  return {2.41,
          "perf",
          {process},
          {{4711, Code::methods_off, "text"}, {0, NoticeCode::named("other"), "\xff"}}};
}

TEST(Table, ShowsRatesUnitsThePauseShareAndThenLossesAndNotices) {
  EXPECT_EQ(render_table(sample()),
            R"table(java Churn (pid 4711, hotspot): watched for 2.00 s, 12.5% in GC pauses
  EVENT                    COUNT    RATE   TOTAL      P50      P99      MAX  PATH
  gc_pause                   101  50.5/s  250 ms  2.00 ms  2.00 ms  8.00 ms  uprobe
  class_load  \x1b[31m"x"  1,423   712/s       -        -        -        -  uprobe
  method  Main.run             1   0.5/s       -        -        -        -  uprobe  1 untimed

Lost in pid 4711: 1 unpaired (spans that lack their begin or their end, and so a duration)
Notice for pid 4711 [methods_off]: text
Notice [other]: �
)table");
}

TEST(Table, ALongEventIsSummedAndCut) {
  Snapshot snapshot{1, "", {{1, "a", "hookline", std::nullopt, 1}}, {}};
  for (int row = 0; row < 100; ++row)
    snapshot.processes[0].rows.push_back({"a.b", {{"n", std::to_string(row)}}, 2});
  EXPECT_THAT(render_table(snapshot),
              testing::ContainsRegex("a\\.b +200 .*\\(85 more; see --json\\) +170 "));
}

TEST(Table, ShowsTheLossesOfProcessesThatGotNoEntry) {
  EXPECT_THAT(render_table({1, "", {}, {}, {.ring_full = 3}}),
              testing::StartsWith("Lost in processes that got no entry: 3 ring_full"));
}

TEST(Table, TellsAFullRingThatCostCountsFromOneThatCostTheStream) {
  Snapshot snapshot = sample();
  snapshot.processes[0].lost = {.ring_full = 5};
  snapshot.lost_by_nobody = {.ring_full = 3};
  EXPECT_THAT(render_table(snapshot), HasSubstr("pid 4711: 5 ring_full (in the counts, but"));
  EXPECT_THAT(render_table(snapshot), HasSubstr("no entry: 3 ring_full (not counted"));
}

TEST(Table, ColourChangesNoText) {
  std::string text = render_table(sample(), true);
  EXPECT_THAT(text, HasSubstr("\x1b[31mLost in pid 4711"));
  EXPECT_THAT(text, HasSubstr("\x1b[33mNotice for pid 4711"));
  for (size_t at = 0; (at = text.find('\x1b')) != text.npos;)
    text.erase(at, text.find('m', at) + 1 - at);
  EXPECT_EQ(text, render_table(sample()));
}

TEST(Json, HasTheMembersOfVersionOne) {
  EXPECT_EQ(nlohmann::json::parse(render_json(sample())), nlohmann::json::parse(R"({
    "version": 1, "duration_seconds": 2.41, "backend": "perf",
    "lost": {"ring_full": 0, "map_full": 0, "unreadable_string": 0, "unpaired": 1},
    "processes": [{
      "pid": 4711, "command": "java Churn", "runtime": "hotspot", "container_id": null,
      "duration_seconds": 2.0, "gc_pause_fraction": 0.125, "whole_pauses": true,
      "lost": {"ring_full": 0, "map_full": 0, "unreadable_string": 0, "unpaired": 1},
      "events": [
        {"name": "gc_pause", "labels": {}, "count": 101, "seconds": 0.25,
         "p50_seconds": 0.002, "p99_seconds": 0.002, "max_seconds": 0.008, "path": "uprobe",
         "histogram_ns": [[2000000, 100], [8000000, 1]]},
        {"name": "class_load", "labels": {"class": "\u001b[31m\"x\""}, "count": 1423, "path": "uprobe"},
        {"name": "method", "labels": {"method": "Main.run"}, "count": 1, "seconds": 0.0,
         "timed_fraction": 0.0, "path": "uprobe"}]}],
    "findings": [],
    "notices": [{"pid": 4711, "code": "methods_off", "text": "text"},
                {"pid": null, "code": "other", "text": "\ufffd"}]})"));
}

TEST(Notices, AFloodOfOneKindIsCountedAndHidesNoOther) {
  Notices notices;
  for (int pid = 1; pid <= 150; ++pid) notices.add({pid, Code::late_attach, std::to_string(pid)});
  notices.add({1, Code::late_attach, "1"});
  notices.add({1, Code::bad_note, "text"});
  const auto list = notices.list();
  ASSERT_EQ(list.size(), 102);
  EXPECT_EQ(list[100].code, Code::bad_note);
  EXPECT_THAT(list[101].text, HasSubstr("50 more"));
}

TEST(Notices, OneThatManyWorkersShareKeepsAllTheirPids) {
  Notices notices;
  for (int pid = 1; pid <= 150; ++pid) notices.add({pid, Code::no_probes, "text"});
  const Snapshot snapshot{1, "", {}, notices.list()};
  EXPECT_THAT(render_table(snapshot), testing::ContainsRegex("^Notice for pids 1, 2, .*130 more"));
  const auto written = nlohmann::json::parse(render_json(snapshot))["notices"];
  ASSERT_EQ(written.size(), 1);
  EXPECT_EQ(written[0]["pids"].size(), 150);
}

}  // namespace
}  // namespace hookline
