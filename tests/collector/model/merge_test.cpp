#include "model/merge.h"

#include <nlohmann/json.hpp>

#include "outputs/json/json.h"
#include "outputs/text/table.h"
#include "sources/uprobe/tally.h"
#include "support.h"

namespace hookline {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

ProcessReport with_rows(std::vector<Row> rows) {
  return {1, "a", "hookline", std::nullopt, 1, std::move(rows)};
}

Row method(const char* name, std::uint64_t count, std::uint64_t total_ns, std::uint64_t self_ns) {
  const std::uint64_t each = total_ns / count;
  return {"method", {{"method", name}}, count, Durations{total_ns, each, {{each, count}}}, {},
          self_ns};
}

Row in_lane(Row row, std::optional<std::uint64_t> sampled = {}) {
  row.trapped = 0;
  if (row.durations) row.durations->sampled = sampled;
  return row;
}

Snapshot alone(ProcessReport process) { return {1, "", {std::move(process)}, {}}; }

nlohmann::json events_in_json(const ProcessReport& process) {
  return nlohmann::json::parse(render_json(alone(process)))["processes"][0]["events"];
}

TEST(Merge, ATrappedRowJoinsTheLanesAndIsCountedAsTrapped) {
  ProcessReport process = with_rows({method("a", 10, 1000, 400), method("b", 1, 600, 600)});
  merge(process, with_rows({in_lane(method("a", 90, 9000, 3600), 15)}));
  const auto events = events_in_json(process);
  ASSERT_EQ(events.size(), 2);
  EXPECT_EQ(events[0]["count"], 100);
  EXPECT_EQ(events[0]["trapped"], 10);
  EXPECT_EQ(events[0]["path"], "lane");
  EXPECT_EQ(events[0]["timed_fraction"], 0.25);
  EXPECT_EQ(events[0]["self_seconds"], 4e-6);
  EXPECT_EQ(events[1]["path"], "uprobe");
  EXPECT_FALSE(events[1].contains("trapped"));
}

TEST(Merge, ARowOfZeroStaysOnlyWhileItsEventHasNoOther) {
  ProcessReport process = with_rows({{"a.idle"}, {"a.labelled"}, {"a.trapped", {}, 3}});
  merge(process, with_rows({in_lane({"a.idle"}), in_lane({"a.labelled", {{"k", "v"}}, 2}),
                            in_lane({"a.trapped"})}));
  EXPECT_EQ(events_in_json(process), nlohmann::json::parse(R"([
    {"name": "a.idle", "labels": {}, "count": 0, "path": "lane"},
    {"name": "a.labelled", "labels": {"k": "v"}, "count": 2, "path": "lane"},
    {"name": "a.trapped", "labels": {}, "count": 3, "path": "uprobe"}])"));
}

TEST(Merge, LossesAddUpAndPathsKeepTheirCallers) {
  ProcessReport process = with_rows({});
  process.lost.unpaired = 1;
  process.calls = {{"x", "y"}, {{CallPath::no_caller, 0, 1, 0}, {0, 1, 2, 0}}};
  merge(process, process);
  EXPECT_EQ(process.lost.unpaired, 2);
  ASSERT_EQ(process.calls.paths.size(), 4);
  EXPECT_EQ(process.calls.paths[2].caller, CallPath::no_caller);
  EXPECT_EQ(process.calls.paths[3].caller, 2);
  EXPECT_EQ(process.calls.methods.at(process.calls.paths[3].method), "y");
}

TEST(Table, AddsUpTheSelfTimesOfMethodsAndMarksEstimates) {
  const std::string table =
      render_table(alone(with_rows({in_lane(method("inner", 100, 3'000'000, 3'000'000), 10),
                                    in_lane(method("outer", 1, 4'000'000, 1'000'000))})));
  EXPECT_THAT(table, ContainsRegex("method +101 +101/s +- +~4.00 ms "));
  EXPECT_THAT(table, ContainsRegex("inner +100 +100/s +~3.00 ms +~3.00 ms [^\n]* lane +10% timed"));
  EXPECT_THAT(table, ContainsRegex("outer +1 +1/s +4.00 ms +1.00 ms "));
}

TEST(Table, DoesNotCallAPartlyObservedReportWhole) {
  Row row = method("a", 5, 500, 500);
  row.observed_fraction = 0.02;
  const std::string table = render_table(alone(with_rows({row})));
  EXPECT_THAT(table, HasSubstr("2% of the time observed"));
  EXPECT_THAT(table, Not(HasSubstr("Nothing was lost")));
  EXPECT_EQ(events_in_json(with_rows({row}))[0]["observed_fraction"], 0.02);
}

TEST(Tally, SpansThatAPauseCutAreNoLoss) {
  const EventRule paused{"db", "db.query", {"db:start"}, {"db:done"}};
  const EventRule steady{"db", "db.commit", {"db:commit"}, {"db:committed"}};
  RawCounts counts;
  for (const EventId event : std::initializer_list<EventId>{0, 1}) {
    counts.rows[{event, HL_LABELS_MARK}].totals.count = 10;
    counts.rows[{event, HL_LABELS_MARK}].totals.ended = 6;
    counts.rows[{event, HL_STRAY_ENDS_ROW}].totals.ended = 20;
  }
  counts.losses.ends_without_begin = 40;
  counts.cut_spans = {{0, 3}};
  ProcessReport report;
  tally(report, counts, {{0, &paused}, {1, &steady}}, true);
  EXPECT_EQ(report.rows.size(), 2);
  EXPECT_EQ(report.lost.unpaired, (4 - 3) + 4 + 20);
}

}  // namespace
}  // namespace hookline
