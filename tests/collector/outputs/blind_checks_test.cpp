// A check passes, and a report calls itself whole, only when the figures settle it.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <random>

#include "model/filter.h"
#include "outputs/checks/judgement.h"
#include "outputs/comparison/comparison_table.h"
#include "outputs/json/json.h"
#include "outputs/json/reader.h"
#include "outputs/page/highlights.h"
#include "outputs/text/table.h"
#include "outputs/top/board.h"
#include "support.h"

namespace hookline {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

Row timed_row(std::string name, const std::vector<std::uint64_t>& milliseconds,
              Labels labels = {}) {
  Row row{std::move(name), std::move(labels), 0, Durations{}};
  for (const std::uint64_t length : milliseconds) {
    const std::uint64_t ns = length * 1'000'000;
    row.add({"", {}, 1, Durations{ns, ns, {{ns, 1}}}});
  }
  if (row.name == "method") row.self_ns = row.durations.value_or(Durations{}).total_ns;
  return row;
}

// A Ruby with pid 1 and a program with hooks with pid 2, both watched whole for 10 s.
Snapshot whole_run() {
  return {10,
          "perf",
          {{1,
            "ruby a.rb",
            "ruby",
            {},
            10,
            {timed_row("gc_pause", {10, 20}),
             {"exception", {{"type", "A"}}, 3},
             timed_row("method", {1, 1, 1}, {{"method", "price"}})}},
           {2, "shop", "hookline", {}, 10, {timed_row("shop.sale", {5})}}},
          {}};
}

Snapshot with_notice(Notice notice) {
  Snapshot snapshot = whole_run();
  snapshot.notices.push_back(std::move(notice));
  return snapshot;
}

std::string joined_lines(const Judgement& judgement) {
  EXPECT_EQ(judgement.outcome == Judgement::Outcome::passed,
            judgement.lines.at(0).starts_with("passed"));
  return std::accumulate(judgement.lines.begin(), judgement.lines.end(), std::string{},
                         [](auto text, const auto& line) { return text + line + '\n'; });
}

// A saved report must get the same verdict as the live one.
std::string verdict_on(std::string_view text, const Snapshot& snapshot) {
  const FailCondition condition = parse_fail_condition(text);
  std::string lines = joined_lines(judge(condition, snapshot));
  EXPECT_EQ(joined_lines(judge(condition, parse_report(render_json(snapshot)))), lines);
  return lines;
}

std::string verdict_on(std::string_view text, const Snapshot& before, const Snapshot& after) {
  return joined_lines(judge(parse_fail_condition(text), compare_reports(before, after)));
}

auto is_pass() { return StartsWith("passed"); }
auto is_failure() { return StartsWith("failed"); }
auto is_doubt(const char* why) { return AllOf(StartsWith("cannot judge"), HasSubstr(why)); }

// Spans of which the report loses some, leaves some untimed, and puts some into its overflow row.
struct PartlySeenSpans {
  explicit PartlySeenSpans(std::mt19937& random) {
    Row seen = timed_row("a.b", {}, {{"k", "x"}});
    Row overflow = timed_row("a.b", {}, {{"overflow", "true"}});
    Losses lost;
    for (auto left = 1 + random() % 30; left != 0; --left) {
      const std::uint64_t length = 1 + random() % 30;
      const auto fate = random() % 40;
      if (fate > 1 || random() % 2 == 0) truth.push_back(length);  // or else it had other labels
      if (fate == 0) ++lost.map_full;
      if (fate == 1) overflow.add(timed_row("", {length}));
      if (fate == 2) ++seen.count, ++lost.unpaired;
      if (fate > 2) seen.add(timed_row("", {length}));
    }
    std::ranges::sort(truth);
    report = {10, "perf", {{1, "a", "hookline", {}, 10, {seen, overflow}, lost}}, {}};
  }

  std::vector<std::uint64_t> truth;
  Snapshot report;
};

TEST(BlindChecks, AVerdictIsAlwaysThatOfTheTrueFigure) {
  std::mt19937 random{13};
  std::map<Judgement::Outcome, int> outcomes;
  for (int round = 0; round < 400; ++round) {
    const PartlySeenSpans spans{random};
    const std::vector<std::uint64_t>& truth = spans.truth;
    if (truth.empty()) continue;
    const auto percentile = [&](size_t percent) {
      return truth[(truth.size() * percent + 99) / 100 - 1];
    };
    const std::vector<std::pair<std::string, std::uint64_t>> figures{
        {"count", truth.size()},
        {"total", std::accumulate(truth.begin(), truth.end(), std::uint64_t{})},
        {"max", truth.back()},
        {"p50", percentile(50)},
        {"p90", percentile(90)}};
    for (const auto& [name, figure] : figures) {
      const std::uint64_t limit = std::max<std::uint64_t>(figure + random() % 7, 3) - 3;
      for (const auto& [relation, holds] : std::vector<std::pair<const char*, bool>>{
               {">", figure > limit}, {"<=", figure <= limit}, {"==", figure == limit}}) {
        const std::string text = fmt::format("a.b{{k=x}}.{} {} {}{}", name, relation, limit,
                                             name == "count" ? "" : "ms");
        const auto outcome = judge(parse_fail_condition(text), spans.report).outcome;
        ++outcomes[outcome];
        ASSERT_NE(outcome, holds ? Judgement::Outcome::passed : Judgement::Outcome::failed)
            << text << render_table(spans.report);
      }
    }
  }
  for (const auto outcome :
       {Judgement::Outcome::passed, Judgement::Outcome::failed, Judgement::Outcome::unjudged})
    EXPECT_GT(outcomes[outcome], 500);
}

TEST(BlindChecks, AFewLossesSpoilOnlyWhatTheyCouldTip) {
  Snapshot snapshot = whole_run();
  snapshot.processes[0].lost = {.ring_full = 1000, .map_full = 4, .unpaired = 9};
  EXPECT_THAT(verdict_on("exception.count > 7", snapshot), AllOf(is_pass(), HasSubstr("3 to 7")));
  EXPECT_THAT(verdict_on("exception.count > 6", snapshot), is_doubt("raise --max-rows"));
  EXPECT_THAT(verdict_on("exception.count > 2", snapshot), is_failure());
  EXPECT_THAT(verdict_on("gc_pause.max > 1s", snapshot), is_doubt("lost 4 events"));
  EXPECT_THAT(verdict_on("shop.sale.max > 1s", snapshot), is_pass());
  snapshot.lost_by_nobody.ring_full = 1;
  EXPECT_THAT(verdict_on("shop.sale.max > 1s", snapshot), is_doubt("got no entry"));
}

TEST(BlindChecks, ASampleSettlesOnlyWhatItAlreadyShows) {
  Snapshot governed = whole_run();
  governed.processes[0].rows[2].observed_fraction = 0.1;
  Snapshot estimated = whole_run();
  estimated.processes[0].rows[2].durations->sampled = 1;
  for (const char* measure : {"p50", "p99", "max", "total", "self"}) {
    const std::string condition = fmt::format("method{{method=price}}.{} > 100ms", measure);
    EXPECT_THAT(verdict_on(condition, governed), is_doubt("--max-overhead off"));
    EXPECT_THAT(verdict_on(condition, estimated), is_doubt("--timing all"));
  }
  for (const Snapshot& snapshot : {governed, estimated}) {
    EXPECT_THAT(verdict_on("method.max >= 1ms", snapshot), AllOf(is_failure(), HasSubstr("least")));
    EXPECT_THAT(verdict_on("method.count < 3", snapshot), is_pass());
    EXPECT_THAT(verdict_on("gc_pause.max > 1s", snapshot), is_pass());
  }
  EXPECT_THAT(verdict_on("method{method=rare}.count > 0", governed),
              AllOf(is_doubt("10% of the time"), Not(HasSubstr("no method"))));
  EXPECT_THAT(verdict_on("method.count > 3", estimated), is_pass());
  EXPECT_THAT(verdict_on("lost > 0", governed), is_doubt("--max-overhead off"));
}

TEST(BlindChecks, ASpanThatNeverEndedMayHaveAnyLabelOfItsEnd) {
  Snapshot snapshot = whole_run();
  snapshot.processes[1].rows = {timed_row("shop.sale", {5}, {{"result", "ok"}}),
                                {"shop.sale", {{"result", ""}}, 1, Durations{}}};
  EXPECT_THAT(verdict_on("shop.sale{result=failed}.count > 0", snapshot), is_doubt("never ended"));
  EXPECT_THAT(verdict_on("shop.sale{result=failed}.count > 1", snapshot), is_pass());
}

TEST(BlindChecks, ANoticeOfSomethingUnwatchedStopsAPassButNoFailure) {
  for (const char* code :
       {"attach_failed", "bad_lane", "bad_note", "children_not_counted", "code_copied",
        "foreign_breakpoint", "late_attach", "leader_exited", "no_probes", "not_held",
        "processes_missed", "shared_page", "still_running", "unreadable_file", "of_the_future"}) {
    for (const int pid : {0, 1, 99}) {
      const Snapshot snapshot = with_notice({pid, NoticeCode::named(code), "text"});
      EXPECT_THAT(verdict_on("gc_pause.max > 1s", snapshot), is_doubt(code));
      EXPECT_THAT(verdict_on("lost > 0", snapshot), is_doubt(code));
      EXPECT_THAT(verdict_on("gc_pause.max > 15ms", snapshot), is_failure());
      EXPECT_THAT(verdict_on("gc_pause.max > +10%", whole_run(), snapshot), is_doubt(code));
      EXPECT_THAT(verdict_on("lost > +0", whole_run(), snapshot), is_doubt(code));
    }
  }
}

TEST(BlindChecks, ANoticeThatCannotAffectTheFigureDoesNotSpoilIt) {
  for (const Notice& notice :
       std::vector<Notice>{{1, Code::switch_set, ""},
                           {1, Code::switch_cost, ""},
                           {1, Code::over_budget, ""},
                           {1, Code::lane_refused, ""},
                           {0, Code::unknown_event, ""},
                           {2, Code::late_attach, ""},
                           {1, Code::methods_off, "no call was seen"},
                           {1, Code::switch_off, "class_load is off in this process"},
                           {2, Code::site_skipped, "shop.sale misses the site of shop:sale"}})
    EXPECT_THAT(verdict_on("gc_pause.max > 1s", with_notice(notice)), is_pass())
        << notice.code.name();
  EXPECT_THAT(verdict_on("shop.sale.max > 1s", with_notice({9, Code::no_probes, ""})), is_pass());
  EXPECT_THAT(verdict_on("lost > 0", with_notice({1, Code::switch_off, "class_load is"})),
              is_pass());
  EXPECT_THAT(verdict_on("lost.map_full > 0", with_notice({1, Code::late_attach, ""})), is_pass());
  EXPECT_THAT(
      verdict_on("shop.sale.count > 9", with_notice({2, Code::site_skipped, "shop.sale is"})),
      is_doubt("site_skipped"));
}

TEST(BlindChecks, WithoutBpfOnlyACommandWithNoChildIsKnownToBeWhole) {
  Snapshot snapshot = with_notice({0, Code::lane_only, "text"});
  snapshot.backend = "none";
  EXPECT_THAT(verdict_on("shop.sale.max > 1s", snapshot),
              is_doubt("'hookline:shop.sale.max > 1s'"));
  EXPECT_THAT(verdict_on("hookline:shop.sale.max > 1s", snapshot),
              AllOf(is_pass(), ContainsRegex("left out of .*lane_only")));
  snapshot.is_single_process = true;
  EXPECT_THAT(verdict_on("shop.sale.max > 1s", snapshot), is_pass());
  snapshot.notices.push_back({7, Code::lane_refused, "it is not counted"});
  EXPECT_THAT(verdict_on("shop.sale.max > 1s", snapshot), is_doubt("lane_refused"));
}

TEST(BlindChecks, ARuntimeThatCannotGiveTheEventIsNamed) {
  Snapshot snapshot = whole_run();
  snapshot.processes.push_back({3, "python3 b.py", "cpython", {}, 10, {timed_row("gc_pause", {})}});
  EXPECT_THAT(verdict_on("exception.count > 5", snapshot),
              is_doubt("python3 b.py (pid 3, cpython), exception was not watched"));
  EXPECT_THAT(verdict_on("exception.count > +5", snapshot, snapshot), is_doubt("python3 b.py"));
  EXPECT_THAT(verdict_on("exception.count > 2", snapshot), is_failure());
  EXPECT_THAT(verdict_on("ruby:exception.count > 5", snapshot), is_pass());
  EXPECT_THAT(verdict_on("ruby:exception.count > +5", snapshot, snapshot), is_pass());
  EXPECT_THAT(verdict_on("rubi:exception.count > 5", snapshot), is_doubt("did you mean 'ruby'"));
  EXPECT_THAT(verdict_on("ruby:exception.count > 5", with_notice({1, Code::late_attach, ""})),
              is_doubt("late_attach"));
}

TEST(BlindChecks, AProcessThatRanOnlyAfterHasNothingToBeComparedWith) {
  Snapshot more = whole_run();
  more.processes.push_back({3, "ruby b.rb", "ruby", {}, 10, {timed_row("gc_pause", {900})}});
  EXPECT_THAT(verdict_on("gc_pause.max > +10%", whole_run(), more), is_doubt("ran only after"));
  EXPECT_THAT(verdict_on("gc_pause.max > +10%", more, whole_run()), is_pass());
}

TEST(BlindChecks, AFilterIsNoEvidenceThatAMethodWasNotCalled) {
  Snapshot whole = whole_run();
  keep_methods(whole, {"cost*"});
  EXPECT_THAT(whole.notices.at(0).text, HasSubstr("no method that was called"));
  EXPECT_THAT(verdict_on("method{method=cost_of_*}.count > 0", whole), is_pass());
  EXPECT_THAT(verdict_on("method{method=price}.count > 0", whole), is_doubt("--filter 'price'"));

  Snapshot sampled = whole_run();
  sampled.processes[0].rows[2].observed_fraction = 0.1;
  keep_methods(sampled, {"cost"});
  EXPECT_THAT(sampled.notices.at(0).text, HasSubstr("may still have been called"));
  EXPECT_THAT(verdict_on("method{method=cost}.count > 0", sampled), is_doubt("10% of the time"));
}

Snapshot stopped_jvm() {
  ProcessReport jvm{
      1,
      "java A",
      "hotspot",
      {},
      10,
      {timed_row("gc_pause", {100}), timed_row("vm_pause", {900}, {{"operation", "Dump"}})}};
  jvm.has_vm_pauses = true;
  return {10, "perf", {jvm}, {}};
}

TEST(StoppedTime, IsBothKindsOfPauseInEveryOutput) {
  Snapshot snapshot = stopped_jvm();
  snapshot.processes[0].timeline = {.pauses = {{5, 900'000'000, true}, {7, 100'000'000}}};
  const auto process = nlohmann::json::parse(render_json(snapshot))["processes"][0];
  EXPECT_DOUBLE_EQ(process["stopped_fraction"], 0.1);
  EXPECT_DOUBLE_EQ(process["gc_pause_fraction"], 0.01);
  EXPECT_EQ(process["timeline"]["vm_pauses"].dump(), "[[5,900000000]]");
  EXPECT_EQ(parse_report(render_json(snapshot)).processes[0].timeline,
            snapshot.processes[0].timeline);
  EXPECT_THAT(render_table(snapshot), HasSubstr("watched for 10.0 s, 10.0% stopped\n"));
  const std::vector<Highlight> highlights = find_highlights(snapshot);
  EXPECT_EQ(highlights.at(0).figure, "10%");
  EXPECT_EQ(highlights.at(1).figure, "900 ms");
  EXPECT_THAT(highlights.at(1).text, HasSubstr("not for GC, but for Dump"));

  for (const char* condition :
       {"stopped_fraction > 9%", "stopped_fraction > 0.09", "stopped.max > 800ms"})
    EXPECT_THAT(verdict_on(condition, snapshot), is_failure());
  for (const char* condition : {"stopped_fraction > 0.1", "gc_pause_fraction > 1%"})
    EXPECT_THAT(verdict_on(condition, snapshot), is_pass());

  Snapshot before = snapshot;
  before.processes[0].rows[1] = timed_row("vm_pause", {});
  const Comparison comparison = compare_reports(before, snapshot);
  EXPECT_THAT(render_table(comparison), ContainsRegex("stopped +count +1 +2 .*share +1% +10% "));
  EXPECT_EQ(find_changes(comparison).at(0).figure, "1% → 10%");
  EXPECT_THAT(verdict_on("stopped_fraction > +50%", before, snapshot), is_failure());
}

TEST(StoppedTime, APauseThatTheWatchCutMayBeOfEitherKindAndAnyLength) {
  Snapshot snapshot = stopped_jvm();
  snapshot.processes[0].lost = {.unpaired = 1};
  EXPECT_THAT(verdict_on("gc_pause.max > 1s", snapshot), is_pass());
  snapshot.processes[0].lost.cut_pauses = 1;
  for (const char* condition :
       {"gc_pause.max > 1s", "vm_pause.total > 5s", "stopped_fraction > 0.5"})
    EXPECT_THAT(verdict_on(condition, snapshot), is_doubt("was cut"));
  EXPECT_THAT(verdict_on("stopped.count > 3", snapshot), is_pass());
  EXPECT_THAT(render_table(snapshot), HasSubstr("at least 10.0% stopped"));
}

TEST(StoppedTime, OfAJvmIsNotKnownFromItsGcPausesAlone) {
  Snapshot snapshot = stopped_jvm();
  snapshot.processes[0].rows.pop_back();
  EXPECT_THAT(render_json(snapshot), Not(HasSubstr("stopped_fraction")));
  EXPECT_THAT(render_table(snapshot), HasSubstr("1.0% in GC pauses"));
  EXPECT_THAT(verdict_on("stopped_fraction > 5%", snapshot), is_doubt("vm_pause was not watched"));
}

TEST(StoppedTime, AnEarlierHooklinesPausesOfAJvmAreOnlyLowerBounds) {
  Snapshot today = stopped_jvm();
  today.processes[0].rows.pop_back();
  EXPECT_THAT(verdict_on("gc_pause.max > 1s", today), is_pass());

  nlohmann::json saved = nlohmann::json::parse(render_json(today));
  saved["processes"][0].erase("whole_pauses");
  const Snapshot earlier = parse_report(saved.dump());
  EXPECT_THAT(verdict_on("gc_pause.max > 1s", earlier), is_doubt("record it anew"));
  EXPECT_THAT(verdict_on("gc_pause.max > 50ms", earlier), is_failure());
  EXPECT_THAT(verdict_on("gc_pause.count > 1", earlier), is_pass());
  EXPECT_THAT(verdict_on("gc_pause.max > +10%", earlier, today), is_pass());
  today.processes[0].rows = {timed_row("gc_pause", {500})};
  EXPECT_THAT(verdict_on("gc_pause.max > +10%", earlier, today), is_doubt("old_pauses"));
}

// How many of the table, a comparison, the page's highlight and top say that nothing was lost.
int count_reassurances(const Snapshot& snapshot) {
  top::Board board{{}};
  for (const ProcessReport& process : snapshot.processes) {
    board.take(
        {static_cast<std::uint64_t>(process.pid), 1, Phase::ended, process, {}, snapshot.notices},
        1);
  }
  const std::vector<std::string> outputs{
      render_table(snapshot), render_table(compare_reports(whole_run(), snapshot)),
      find_highlights(snapshot).back().text, board.frame(1).wholeness().verdict()};
  return static_cast<int>(std::ranges::count_if(outputs, [](const std::string& text) {
    return text.find("Nothing was lost.") != std::string::npos;
  }));
}

TEST(Wholeness, EveryOutputSaysThatNothingWasLostOrNoneDoes) {
  EXPECT_EQ(count_reassurances(whole_run()), 4);
  EXPECT_EQ(count_reassurances(with_notice({1, Code::switch_set, "text"})), 4);
  EXPECT_EQ(count_reassurances(with_notice({1, Code::switch_off, "class_load is off"})), 4);
  EXPECT_EQ(count_reassurances(with_notice({1, Code::stale_gauge, "heap_used_bytes is old"})), 4);
  std::vector<Snapshot> flawed(6, whole_run());
  flawed[0].processes[0].lost.map_full = 1;
  flawed[1].processes[0].rows[2].observed_fraction = 0.5;
  flawed[2].processes[0].rows[2].durations->sampled = 1;
  flawed[3].processes[0].rows[2].labels = {{"overflow", "true"}};
  flawed[4].processes[0].rows[0].count += 1;
  flawed[5].processes[0].calls.stated_cut_calls = 1;
  for (const char* code : {"late_attach", "children_not_counted", "methods_off", "of_the_future"})
    flawed.push_back(with_notice({1, NoticeCode::named(code), "text"}));
  for (const Snapshot& snapshot : flawed)
    EXPECT_EQ(count_reassurances(snapshot), 0) << render_table(snapshot);
}

TEST(Workers, ThatHaveOneCommandAreAlsoAddedUp) {
  Snapshot snapshot = whole_run();
  snapshot.processes.push_back(snapshot.processes[0]);
  snapshot.processes[2].pid = 3;
  snapshot.processes[2].since_seconds = 10;
  EXPECT_THAT(render_table(snapshot), Not(HasSubstr("(all ")));
  snapshot.adds_up_workers = true;
  const std::string table = render_table(snapshot);
  EXPECT_THAT(table,
              ContainsRegex("pid 1, .*pid 3, .*ruby a.rb .all 2 processes, ruby.: watched "
                            "for 20.0 s, 0.3% stopped on average\n.*exception  A +6 +0.3/s"));
  EXPECT_THAT(table, Not(HasSubstr("shop (all")));
  EXPECT_EQ(render_table(parse_report(render_json(snapshot))), table);
}

TEST(SharedNotices, ALongTextForVeryManyPidsIsRefused) {
  const nlohmann::json notice{
      {"code", "a"}, {"text", std::string(60'000, 'a')}, {"pids", std::vector<int>(2000, 7)}};
  nlohmann::json report = nlohmann::json::parse(render_json(whole_run()));
  report["notices"].push_back(notice);
  EXPECT_THAT(error_of([&] { parse_report(report.dump()); }), HasSubstr("limit of 64 MiB"));
}

}  // namespace
}  // namespace hookline
