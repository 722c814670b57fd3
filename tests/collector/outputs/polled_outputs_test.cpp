// Gauges, polled rows and polled stopped time in the table, the JSON, a comparison and the
// highlights.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "model/figures.h"
#include "model/stopped_time.h"
#include "model/wholeness.h"
#include "outputs/comparison/comparison_table.h"
#include "outputs/json/json.h"
#include "outputs/json/reader.h"
#include "outputs/page/highlights.h"
#include "outputs/text/table.h"
#include "polled_reports.h"
#include "support.h"

namespace hookline::polled {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

Snapshot written_by_hand(std::string_view members) {
  return parse_report(fmt::format(
      R"({{"version":1,"processes":[{{"pid":7,"command":"a","runtime":"hotspot",{}}}],"duration_seconds":2}})",
      members));
}

std::string card(const std::vector<Highlight>& highlights, std::string_view topic) {
  const auto found = std::ranges::find(highlights, topic, &Highlight::topic);
  return found == highlights.end() ? "absent"
                                   : found->title + ": " + found->figure + ". " + found->text;
}

TEST(PolledOutputs, ASizeHasThreeDigits) {
  for (const auto& [bytes, text] :
       std::vector<std::pair<std::int64_t, const char*>>{{0, "0 B"},
                                                         {999, "999 B"},
                                                         {1000, "0.98 KiB"},
                                                         {10'235, "10.0 KiB"},
                                                         {198'000'000, "189 MiB"},
                                                         {1536 * mib, "1.50 GiB"},
                                                         {-2048, "-2.00 KiB"},
                                                         {INT64_MIN, "-8.00 EiB"}})
    EXPECT_EQ(format_bytes(bytes), text);
}

TEST(PolledOutputs, ASumWithAPolledRowHasItsTotalAndNoPercentiles) {
  Row probed = probed_jvm().rows[0];
  for (const std::vector<Row>& rows :
       {std::vector{probed, jvm().rows[0]}, std::vector{jvm().rows[0], probed}}) {
    const Row sum = sum_of_rows(rows);
    const RowFigures figures = figures_of(sum, 10);
    EXPECT_EQ(figures.count, 42);
    EXPECT_EQ(figures.seconds, 1.8);
    EXPECT_FALSE(figures.p50_seconds || figures.max_seconds || sum.timed_fraction());
    EXPECT_STREQ(sum.path(), "-");
  }
  probed.count += 3;
  probed.add(jvm().rows[0]);
  EXPECT_EQ(count_untimed(probed), 3);
}

TEST(PolledOutputs, RowsOfPausesOutweighPolledTime) {
  ProcessReport process = probed_jvm();
  process.polled_stopped_ns = 1;
  EXPECT_EQ(stopped_fraction(process), 0.15);
  process.rows.clear();
  process.polled_stopped_ns = 11'000 * ms;
  EXPECT_EQ(stopped_fraction(process), 1);
}

TEST(PolledOutputs, TheTable) {
  EXPECT_EQ(render_table(report()),
            R"(java Shop (pid 7, hotspot 21.0.4): watched for 10.0 s, 5.0% stopped
  EVENT       COUNT   RATE   TOTAL  P50  P99  MAX  PATH
  gc             41  4.1/s  400 ms    -    -    -  counter
    young        40    4/s  300 ms    -    -    -  counter
    old           1  0.1/s  100 ms    -    -    -  counter
  class_load    900   90/s       -    -    -    -  counter
  GAUGE                    LAST       MIN       MAX
  heap_used_bytes       300 MiB  20.0 MiB   400 MiB
    eden                100 MiB       0 B   250 MiB
    old                 200 MiB  10.0 MiB   200 MiB
  heap_after_gc_bytes   189 MiB  7.00 MiB   189 MiB
  heap_limit_bytes     1.00 GiB  1.00 GiB  1.00 GiB
  threads                 1,200        12     1,500

Nothing was lost.
)");
}

TEST(PolledOutputs, PartsWithoutAWholeStandUnderTheirNameAndAreCutShort) {
  ProcessReport process{1, "vm", "my"};
  for (int queue = 0; queue < 20; ++queue)
    process.gauges.push_back({"my.depth", {{"queue", std::to_string(queue)}}, -queue});
  process.gauges.push_back({"my.one", {{"a", "\x1b"}}, 1});
  const std::string table = render_table(report({process}));
  for (const char* lines : {"  my.depth\n    queue=0 +0 +0 +0\n",
                            "queue=14 +-14 +-14 +-14\n +.5 more", "my.one  a=.x1b +1"})
    EXPECT_THAT(table, ContainsRegex(lines));
}

TEST(PolledOutputs, WorkersAddUpTheirStoppedTimeAndNotTheirGauges) {
  Snapshot snapshot = report({jvm(1, 100), jvm(2, 150)});
  snapshot.adds_up_workers = true;
  const auto sum = [&snapshot] {
    const std::string table = render_table(snapshot);
    return table.substr(table.find("(all "));
  };
  EXPECT_THAT(sum(), HasSubstr("watched for 10.0 s, 5.0% stopped on average\n"));
  EXPECT_THAT(sum(), ContainsRegex("heap_after_gc_bytes +150 MiB +7.00 MiB +150 MiB\n"));
  snapshot.processes[1] = probed_jvm();
  EXPECT_THAT(sum(), HasSubstr(", 10.0% stopped on average\n"));
  EXPECT_THAT(sum(), ContainsRegex("young +42 +4.2/s +1.80 s +- +- +- +-\n"));
  EXPECT_THAT(sum(), ContainsRegex("threads .* not in every process\n"));
  snapshot.processes[1].rows.clear();
  EXPECT_THAT(sum(), HasSubstr(", at least 2.5% stopped on average\n"));
}

TEST(PolledOutputs, APauseThatTheWatchCutIsInTheWorkersSumAndLeavesAComparisonItsFigures) {
  ProcessReport hung = jvm(1);
  hung.lost = {.unpaired = 1, .cut_pauses = 1, .cut_stopped = {8000 * ms, 8000 * ms}};
  Snapshot workers = report({hung, jvm(2)});
  workers.adds_up_workers = true;
  EXPECT_THAT(render_table(workers), HasSubstr(", at least 45.0% stopped on average\n"));

  const std::string table = render_table(compare_reports(report(), report({hung})));
  EXPECT_THAT(table, ContainsRegex("stopped +share +5% +5% "));
  EXPECT_THAT(table, HasSubstr("[lost]"));
}

TEST(PolledOutputs, AnUpperBoundIsMarkedAndMakesNoHighlightOfAChange) {
  Snapshot snapshot = report({jvm(1, 512)});
  snapshot.processes[0].gauges[3].is_upper_bound = true;
  EXPECT_THAT(render_table(snapshot), ContainsRegex("heap_after_gc_bytes [^\n]* at most\n"));
  EXPECT_THAT(card(find_highlights(snapshot), "heap"), HasSubstr(": ≤ 50%."));
  const Comparison comparison = compare_reports(report(), snapshot);
  EXPECT_THAT(render_table(comparison),
              ContainsRegex("heap_after_gc_bytes [^\n]* may be too high\n"));
  EXPECT_EQ(card(find_changes(comparison), "heap"), "absent");
}

TEST(PolledOutputs, AReportOfGaugesAloneIsNotCalledEmpty) {
  Snapshot snapshot = report();
  snapshot.processes[0].rows.clear();
  EXPECT_EQ(card(find_highlights(snapshot), "empty"), "absent");
  snapshot.processes[0].gauges.clear();
  EXPECT_THAT(card(find_highlights(snapshot), "empty"), HasSubstr("None seen"));
}

TEST(PolledOutputs, TheJsonLeavesOutWhatIsNotKnown) {
  const json processes = json::parse(render_json(report({jvm(), probed_jvm()})))["processes"];
  EXPECT_EQ(processes[0]["runtime_version"], "21.0.4");
  EXPECT_EQ(processes[0]["stopped_fraction"], 0.05);
  EXPECT_FALSE(processes[0].contains("gc_pause_fraction"));
  EXPECT_EQ(
      processes[0]["events"][0],
      json::parse(
          R"({"name":"gc","labels":{"collector":"young"},"count":40,"seconds":0.3,"path":"counter"})"));
  EXPECT_EQ(processes[0]["gauges"][5],
            json::parse(R"({"name":"threads","labels":{},"last":1200,"min":12,"max":1500})"));
  for (const char* member : {"gauges", "runtime_version", "polled_stopped_seconds"})
    EXPECT_FALSE(processes[1].contains(member)) << member;
}

TEST(PolledOutputs, AReportThatWasWrittenByHandOpens) {
  const std::string table = render_table(written_by_hand(R"("stopped_fraction":0.112,"events":[
      {"name":"gc","count":4,"seconds":0.2,"path":"counter"},
      {"name":"compile","count":6,"seconds":1,"path":"events"}],"gauges":[
      {"name":"heap_used_bytes","labels":{"pool":"eden"},"last":1,"min":1,"max":1},
      {"name":"threads","last":3,"min":2,"max":4},
      {"name":"heap_used_bytes","labels":{},"last":5,"min":5,"max":5},
      {"name":"threads","last":1,"min":1,"max":1}])"));
  for (const char* lines : {"2.00 s, 11.2% stopped\n", "gc +4 +2/s +200 ms +- +- +- +counter\n",
                            "compile +6 +3/s +1.00 s +- +- +- +events\n",
                            "heap_used_bytes +5 B +5 B +5 B\n +eden +1 B +1 B +1 B\n +threads +3 "
                            "+1 +4\n\nNothing was lost"})
    EXPECT_THAT(table, ContainsRegex(lines));
}

TEST(PolledOutputs, AnEditedFractionOutweighsThePolledSeconds) {
  const Snapshot read =
      written_by_hand(R"("stopped_fraction":0.5,"polled_stopped_seconds":0.1,"events":[])");
  EXPECT_EQ(read.processes[0].polled_stopped_ns, 1000 * ms);
}

TEST(PolledOutputs, ADamagedGaugeIsRefusedWithItsPlace) {
  for (const auto& [members, reason] : std::vector<std::pair<const char*, const char*>>{
           {R"("last":1,"min":1)", "gauges[0] lacks \"max\""},
           {R"("last":3,"min":1,"max":2)", "gauges[0] has a \"last\" that is not from"},
           {R"("last":1.5,"min":1,"max":2)", "gauges[0].last is not a whole number"},
           {R"("last":1,"min":1,"max":9223372036854775808)",
            "gauges[0].max is not a whole number"}}) {
    const std::string text =
        fmt::format(R"("events":[],"gauges":[{{"name":"threads",{}}}])", members);
    EXPECT_THAT(error_of([&text] { written_by_hand(text); }), HasSubstr(reason));
  }
}

TEST(PolledOutputs, AComparisonHasGaugesAndStoppedTime) {
  ProcessReport later = jvm(8, 378);
  later.polled_stopped_ns = 750 * ms;
  later.gauges.pop_back();
  const Comparison comparison = compare_reports(report(), report({later}));
  const std::string table = render_table(comparison);
  for (const char* lines :
       {"CHANGE\n +stopped +share +5% +7.5% +.50.0%\n +total +500 ms +750 ms +.50.0%\n +gc ",
        "heap_after_gc_bytes +last +189 MiB +378 MiB +.100%\n +min +7.00 MiB +7.00 MiB +0%\n",
        "eden +max +250 MiB +250 MiB +0%\n", "threads +last +1,200 +- +- +only before\n"})
    EXPECT_THAT(table, ContainsRegex(lines));

  const json process = json::parse(render_json(comparison))["processes"][0];
  EXPECT_EQ(process["stopped"]["after"], json::parse(R"({"share":0.075,"seconds":0.75})"));
  EXPECT_FALSE(process["stopped"]["change"].contains("count"));
  EXPECT_EQ(process["gauges"][3]["change"], json::parse(R"({"last":1,"min":0,"max":1})"));
  EXPECT_EQ(
      process["gauges"][5],
      json::parse(
          R"({"name":"threads","labels":{},"before":{"last":1200,"min":12,"max":1500},"after":null})"));

  const std::vector<Highlight> highlights = find_changes(comparison);
  EXPECT_EQ(card(highlights, "paused"), "Time stopped: 5% → 7.5%. That is 50% more than before. ");
  EXPECT_EQ(card(highlights, "heap"),
            "Most heap in use after GC: 189 MiB → 378 MiB. That is 100% more than before. ");
  EXPECT_EQ(card(highlights, "longest"), "absent");
}

TEST(PolledOutputs, TheHighlightsClaimNoSinglePause) {
  const std::vector<Highlight> highlights = find_highlights(report({jvm(1, 100), jvm(2, 512)}));
  EXPECT_THAT(card(highlights, "paused"),
              HasSubstr("5%. The runtime's own counters give 500 ms of the 10.0 s watched."));
  EXPECT_THAT(card(highlights, "paused"), Not(HasSubstr("not watched")));
  EXPECT_EQ(card(highlights, "longest"), "absent");
  EXPECT_EQ(card(highlights, "heap"),
            "Heap in use after GC: 50%. The last reading was 512 MiB, of a limit of 1.00 GiB. "
            "Readings ranged from 7.00 MiB to 512 MiB.");
  EXPECT_EQ(card(highlights, "losses"), "Losses and notices: Nothing lost. Nothing was lost.");
  EXPECT_THAT(card(find_highlights(report({jvm(), probed_jvm()})), "longest"),
              HasSubstr("Longest pause that was timed: 750 ms"));
}

}  // namespace
}  // namespace hookline::polled
