// The loss `unwatched` in each output: unknown, known to be 0, and above 0.
#include <nlohmann/json.hpp>

#include "metrics/books.h"
#include "outputs/comparison/comparison_table.h"
#include "outputs/json/json.h"
#include "outputs/json/reader.h"
#include "outputs/page/highlights.h"
#include "outputs/page/page_data.h"
#include "outputs/text/table.h"
#include "outputs/top/remarks.h"
#include "support.h"
#include "verdicts.h"

namespace hookline::unwatched_test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

// A Ruby that was seen to collect ten times, for 10 ms each.
Snapshot ruby_missing(std::optional<std::uint64_t> unwatched) {
  const Durations ten{100'000'000, 10'000'000, {{10'000'000, 10}}};
  ProcessReport process{7,  "ruby a.rb", "ruby",
                        {}, 10,          {{"gc", {}, 10, ten}, {"gc_pause", {}, 10, ten}}};
  process.lost.unwatched = unwatched;
  process.gauges = {{"heap_after_gc_bytes", {}, 50, 10, 90}};
  return {10, "perf", {process}, {}};
}

TEST(Unwatched, TheJsonLeavesItOutOnlyIfItIsUnknown) {
  EXPECT_THAT(render_json(ruby_missing(std::nullopt)), Not(HasSubstr("unwatched")));
  for (const std::uint64_t count : {0U, 3U}) {
    const json report = json::parse(render_json(ruby_missing(count)));
    EXPECT_EQ(report.at("lost").at("unwatched"), count);
    EXPECT_EQ(report.at("processes").at(0).at("lost").at("unwatched"), count);
  }
}

TEST(Unwatched, ASavedReportKeepsItWithItsProcess) {
  for (const std::optional<std::uint64_t> count : {std::optional<std::uint64_t>{}, {0}, {3}}) {
    const Snapshot again = parse_report(render_json(ruby_missing(count)));
    EXPECT_EQ(again.processes.at(0).lost.unwatched, count);
    EXPECT_EQ(again.lost().unwatched, count);
    EXPECT_EQ(again.lost_by_nobody, Losses{});
  }
}

TEST(Unwatched, ANegativeCountInASavedReportIsRefused) {
  json report = json::parse(render_json(ruby_missing(3)));
  report["lost"]["unwatched"] = -1;
  EXPECT_THROW(parse_report(report.dump()), Error);
}

TEST(Unwatched, TheTableThePageAndAComparisonTellOfIt) {
  const Snapshot snapshot = ruby_missing(3);
  EXPECT_THAT(render_table(snapshot),
              AllOf(HasSubstr("Lost in pid 7: 3 unwatched"), HasSubstr("at least 1.0% stopped"),
                    Not(HasSubstr("Nothing was lost"))));
  const Highlight losses = find_highlights(snapshot).back();
  EXPECT_EQ(losses.figure, "3 lost");
  EXPECT_EQ(losses.text, "3 events that the runtime itself counted went unseen.");
  const json loss = json::parse(page_data(snapshot)).at("processes").at(0).at("losses").at(0);
  EXPECT_EQ(loss.at("reason"), "unwatched");
  EXPECT_EQ(loss.at("count"), 3);
  EXPECT_THAT(render_table(compare_reports(ruby_missing(std::nullopt), snapshot)),
              HasSubstr("lost in the run after (3 unwatched)"));
}

TEST(Unwatched, NoneReadsTheSameAsUnknown) {
  const Snapshot none = ruby_missing(0);
  const Snapshot unknown = ruby_missing(std::nullopt);
  EXPECT_THAT(render_table(none), HasSubstr("Nothing was lost."));
  EXPECT_EQ(render_table(none), render_table(unknown));
  EXPECT_EQ(page_data(none), page_data(unknown));
  EXPECT_THAT(render_table(compare_reports(unknown, none)), HasSubstr("Nothing was lost."));
}

TEST(Unwatched, TopTellsOfItOnceAndNotOfNone) {
  const auto frame_with = [](std::uint64_t count) {
    top::Board board{{}};
    board.take({7, 1, Phase::running, ruby_missing(count).processes[0]}, 10);
    return board.frame(10);
  };
  const std::vector<top::Remark> remarks = top::remarks_on(frame_with(3), top::Charset::utf8);
  ASSERT_EQ(remarks.size(), 1);
  EXPECT_THAT(remarks[0].words.text, StartsWith("lost 3 unwatched"));
  EXPECT_TRUE(frame_with(0).wholeness().is_whole());
  EXPECT_TRUE(top::remarks_on(frame_with(0), top::Charset::utf8).empty());
}

TEST(Unwatched, ACheckOfLossesCountsIt) {
  for (const char* condition : {"lost > 0", "lost.unwatched > 0"}) {
    EXPECT_THAT(verdict_of(condition, ruby_missing(3)),
                AllOf(StartsWith("failed"), HasSubstr("3 of them in")));
    EXPECT_THAT(verdict_of(condition, ruby_missing(0)), StartsWith("passed"));
  }
  EXPECT_THAT(verdict_of("lost.unwatched > +2", compare_reports(ruby_missing(0), ruby_missing(3))),
              StartsWith("failed"));
}

TEST(Unwatched, ACheckOfItAloneCannotPassWhileItIsUnknown) {
  const Snapshot unknown = ruby_missing(std::nullopt);
  EXPECT_THAT(verdict_of("lost > 0", unknown), StartsWith("passed"));
  EXPECT_THAT(verdict_of("lost.unwatched > 0", unknown),
              AllOf(StartsWith("cannot judge"), HasSubstr("its runtime's own counter")));
  EXPECT_THAT(verdict_of("lost.unwatched > +0", compare_reports(unknown, ruby_missing(3))),
              StartsWith("cannot judge"));
}

TEST(Unwatched, ItWidensTheRangeOfACountATimeAndAGauge) {
  const Snapshot snapshot = ruby_missing(3);
  EXPECT_THAT(verdict_of("gc.count > 9", snapshot), StartsWith("failed"));
  EXPECT_THAT(verdict_of("gc.count > 13", snapshot), StartsWith("passed"));
  EXPECT_THAT(verdict_of("gc.count > 12", snapshot), HasSubstr("lost 3 events as unwatched"));
  for (const char* condition :
       {"gc.count > 12", "stopped.max > 1s", "heap_after_gc_bytes.max > 1K"}) {
    EXPECT_THAT(verdict_of(condition, snapshot), StartsWith("cannot judge"));
    EXPECT_THAT(verdict_of(condition, ruby_missing(0)), StartsWith("passed"));
  }
}

TEST(Unwatched, ItsSeriesBeginsWhenItIsKnownAndNeverGoesDown) {
  metrics_test::Books books;
  const auto series_after = [&books](std::optional<std::uint64_t> count) {
    const Observation seen{7, 1, Phase::running, ruby_missing(count).processes[0]};
    const auto values = metrics_test::values_of(books.read({seen}), "hookline_lost_events_total");
    const auto found = values.find({{"reason", "unwatched"}});
    return found == values.end() ? std::nullopt : std::optional{found->second};
  };
  EXPECT_EQ(series_after(std::nullopt), std::nullopt);
  EXPECT_EQ(series_after(0), 0);
  EXPECT_EQ(series_after(3), 3);
  EXPECT_EQ(series_after(1), 3);
  EXPECT_EQ(series_after(std::nullopt), 3);
  EXPECT_EQ(series_after(4), 4);
}

}  // namespace
}  // namespace hookline::unwatched_test
