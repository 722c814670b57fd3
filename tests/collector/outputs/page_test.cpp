#include "outputs/page/page.h"

#include <algorithm>

#include "base/embedded.h"
#include "outputs/page/document.h"
#include "outputs/page/finding_list.h"
#include "outputs/page/highlights.h"
#include "outputs/page/wording.h"
#include "support.h"

namespace hookline {
namespace {

using testing::HasSubstr;

constexpr std::uint64_t page_ms = 1'000'000;

Row page_span(std::string name, const std::vector<std::uint64_t>& milliseconds,
              Labels labels = {}) {
  Durations durations;
  for (const std::uint64_t length : milliseconds) {
    durations.total_ns += length * page_ms;
    durations.max_ns = std::max(durations.max_ns, length * page_ms);
    ++durations.histogram[length * page_ms];
  }
  return {std::move(name), std::move(labels), milliseconds.size(), durations};
}

Row page_method(Labels labels, std::uint64_t self_ms) {
  Row row = page_span("method", {self_ms}, std::move(labels));
  row.self_ns = self_ms * page_ms;
  return row;
}

// Each list of rows is a process that was watched for 10 s. Their PIDs count from 1.
Snapshot page_snapshot(const std::vector<std::vector<Row>>& processes) {
  Snapshot snapshot{10, "perf", {}, {}};
  for (const auto& rows : processes) {
    const int pid = static_cast<int>(snapshot.processes.size()) + 1;
    snapshot.processes.push_back({pid, "java Shop", "hookline", {}, 10, rows});
  }
  return snapshot;
}

// A process that loaded so many classes in each of the slices of 128 ms that are named.
Snapshot page_loading(const std::map<std::uint64_t, std::uint64_t>& loads_by_slice) {
  Timeline timeline{128 * page_ms};
  Row total{"class_load"};
  for (const auto& [slice, loads] : loads_by_slice) {
    timeline.slices.push_back({slice * timeline.slice_ns, 0, 0, loads});
    total.count += loads;
  }
  Snapshot snapshot = page_snapshot({{total}});
  snapshot.processes[0].timeline = timeline;
  return snapshot;
}

Highlight highlight_on(const std::vector<Highlight>& highlights, std::string_view topic) {
  const auto found = std::ranges::find(highlights, topic, &Highlight::topic);
  return found == highlights.end() ? Highlight{"", "", "absent", "absent"} : *found;
}

Highlight highlight_on(const Snapshot& snapshot, std::string_view topic) {
  return highlight_on(find_highlights(snapshot), topic);
}

TEST(Highlights, TheShareOfTimePausedIsThatOfTheWorstProcessOverItsOwnWatch) {
  Snapshot snapshot =
      page_snapshot({{page_span("gc_pause", {500})}, {page_span("gc_pause", {100, 150})}});
  snapshot.processes[1].seconds = 2;
  const Highlight highlight = highlight_on(snapshot, "paused");
  EXPECT_EQ(highlight.figure, "12.5%");
  EXPECT_EQ(highlight.subject, "java Shop (pid 2)");
  EXPECT_THAT(highlight.text, HasSubstr("2 pauses took 250 ms of the 2.00 s watched"));
}

TEST(Highlights, PausesThatWerePartlyObservedGiveOnlyALowerBound) {
  Snapshot snapshot = page_snapshot({{page_span("gc_pause", {100})}});
  snapshot.processes[0].rows[0].observed_fraction = 0.25;
  EXPECT_EQ(highlight_on(snapshot, "paused").figure, "≥ 1%");
  EXPECT_THAT(highlight_on(snapshot, "paused").text, HasSubstr("Only 25% of the time"));
  EXPECT_EQ(highlight_on(snapshot, "longest").title, "Longest pause that was timed");
  EXPECT_EQ(highlight_on(snapshot, "losses").figure, "Partly observed");
}

TEST(Highlights, PausesThatWereNotWatchedOrNotTimedAreNotCalledZero) {
  EXPECT_EQ(highlight_on(page_snapshot({{{"class_load", {}, 1}}}), "paused").figure, "absent");
  EXPECT_EQ(highlight_on(page_snapshot({{page_span("gc_pause", {})}}), "paused").figure,
            "None seen");
  EXPECT_EQ(highlight_on(page_snapshot({{{"gc_pause", {}, 1, Durations{}}}}), "paused").figure,
            "Unknown");
}

TEST(Highlights, TheLongestPauseHasATimeOnlyIfTheTimelineHoldsThatPause) {
  Snapshot snapshot =
      page_snapshot({{page_span("gc_pause", {9})}, {page_span("gc_pause", {2, 80})}});
  snapshot.started_unix_ms = 3'600'000;
  const Pause shorter{1000 * page_ms, 2 * page_ms};
  snapshot.processes[1].timeline = Timeline{.pauses = {shorter, {4250 * page_ms, 80 * page_ms}}};
  const Highlight highlight = highlight_on(snapshot, "longest");
  EXPECT_EQ(highlight.figure, "80.0 ms");
  EXPECT_EQ(highlight.process, 1U);
  EXPECT_THAT(highlight.text, HasSubstr("at 4.250 s (01:00:04.250 UTC)"));

  snapshot.processes[1].timeline = Timeline{.pauses = {shorter}};
  EXPECT_THAT(highlight_on(snapshot, "longest").text, HasSubstr("does not say when"));
}

TEST(Highlights, ABurstIsManyLoadsAndAThirdOfThemInATenthOfTheWatch) {
  const Highlight burst =
      highlight_on(page_loading({{0, 5}, {30, 200}, {32, 100}, {70, 5}}), "classes");
  EXPECT_EQ(burst.title, "Burst of class loading");
  EXPECT_EQ(burst.figure, "300 loads");
  EXPECT_THAT(burst.text, HasSubstr("within 384 ms, from 3.840 s. The process had 310"));

  EXPECT_EQ(highlight_on(page_loading({{0, 19}}), "classes").title, "Class loading");
  const Snapshot steady = page_loading({{0, 90}, {20, 90}, {40, 90}, {60, 90}});
  EXPECT_EQ(highlight_on(steady, "classes").title, "Class loading");
}

TEST(Highlights, LoadsThatWerePartlyObservedOrFillAShortWatchAreNoBurst) {
  Snapshot partial = page_loading({{0, 500}});
  partial.processes[0].rows[0].observed_fraction = 0.05;
  EXPECT_EQ(highlight_on(partial, "classes").title, "Class loading");
  Snapshot brief = page_loading({{0, 500}});
  brief.processes[0].seconds = 0.1;
  EXPECT_EQ(highlight_on(brief, "classes").title, "Class loading");
}

TEST(Highlights, TheBusiestMethodIsBySelfTimeAndNeverTheOverflowRow) {
  const Highlight highlight = highlight_on(
      page_snapshot({{page_method({{"overflow", "true"}}, 60), page_method({{"method", "a"}}, 10),
                      page_method({{"method", "b"}}, 30)}}),
      "method");
  EXPECT_EQ(highlight.name, "b");
  EXPECT_EQ(highlight.figure, "30.0 ms");
  EXPECT_THAT(highlight.text, HasSubstr("30% of"));

  const Snapshot untimed = page_snapshot({{{"method", {{"method", "c"}}, 1200}}});
  EXPECT_EQ(highlight_on(untimed, "method").figure, "1,200 calls");
}

TEST(Highlights, AProgramsOwnHooksGetAHighlight) {
  const Row event{"shop.order", {}, 7};
  EXPECT_EQ(highlight_on(page_snapshot({{event}}), "hook").figure, "7 events");
  const Row span = page_span("shop.checkout", {1, 2}, {{"payment", "card"}});
  EXPECT_EQ(highlight_on(page_snapshot({{event, span}}), "hook").name,
            "shop.checkout payment=card");
}

TEST(Highlights, LossesTellWhatIsUncountedFromWhatOnlyMissedTheTimeline) {
  Snapshot snapshot = page_snapshot({{}});
  EXPECT_FALSE(highlight_on(snapshot, "losses").is_warning);
  snapshot.processes[0].lost = {.ring_full = 1000, .map_full = 20};
  snapshot.lost_by_nobody.ring_full = 3;
  const Highlight highlight = highlight_on(snapshot, "losses");
  EXPECT_TRUE(highlight.is_warning);
  EXPECT_EQ(highlight.figure, "1,023 lost");
  EXPECT_EQ(highlight.text,
            "23 events could not be counted. 1,000 counted events missed the timeline.");
}

TEST(Highlights, AnEmptyReportSaysWhy) {
  Snapshot snapshot = page_snapshot({});
  snapshot.notices.push_back({0, Code::nothing_seen, "no program had probes"});
  EXPECT_EQ(find_highlights(snapshot).front().text, "no program had probes");
}

TEST(Highlights, AComparisonGivesBothSidesOfItsPausesAndItsMostChangedMethod) {
  const auto run = [](std::uint64_t pause_ms, std::uint64_t method_ms) {
    return page_snapshot(
        {{page_span("gc_pause", {pause_ms}), page_method({{"method", "same"}}, 900),
          page_method({{"method", "changed"}}, method_ms)}});
  };
  const auto changes = find_changes(compare_reports(run(400, 10), run(100, 30)));
  EXPECT_EQ(highlight_on(changes, "paused").figure, "4% → 1%");
  EXPECT_THAT(highlight_on(changes, "longest").text, HasSubstr("75% less"));
  EXPECT_EQ(highlight_on(changes, "method").name, "changed");
}

TEST(Highlights, TheLongestPauseHasAVerdictOnlyIfThatPauseWasJudged) {
  Snapshot snapshot = page_snapshot({{page_span("gc_pause", {30, 80})}});
  snapshot.processes[0].service = "checkout";
  SlowPauses& slow = snapshot.processes[0].slow_pauses;
  slow.add({.duration_ns = 30 * page_ms, .verdict = PauseVerdict::work});
  EXPECT_THAT(highlight_on(snapshot, "longest").text, testing::Not(HasSubstr("verdict")));
  slow.add({.at_ns = 2500 * page_ms, .duration_ns = 80 * page_ms, .verdict = PauseVerdict::paging});
  EXPECT_THAT(highlight_on(snapshot, "longest").text,
              HasSubstr("It began at 2.500 s. Its verdict is paging."));
  EXPECT_EQ(highlight_on(snapshot, "longest").subject, "checkout (pid 1)");
}

TEST(FindingList, AnOptionInTheAdviceIsCodeWithoutThePunctuationAfterIt) {
  Snapshot snapshot = page_snapshot({{page_span("gc_pause", {900})}});
  snapshot.processes[0].runtime = "hotspot";
  snapshot.processes[0].slow_pauses.add(
      {.duration_ns = 900 * page_ms, .verdict = PauseVerdict::work});
  EXPECT_THAT(render_finding_list(snapshot), HasSubstr(" <code>-XX:+UseZGC</code>."));
}

TEST(FindingList, WithoutFindingsItCountsTheProcessesThatWereNotJudged) {
  Snapshot snapshot =
      page_snapshot({{page_span("gc_pause", {19})}, {page_span("gc_pause", {20})}, {}});
  for (ProcessReport& process : snapshot.processes) {
    process.seconds = 10;
    for (std::uint64_t at_ms = 0; at_ms < 10'000; at_ms += 250)
      process.memory.resident.add(at_ms * page_ms, 1);
  }
  snapshot.processes[0].runtime = "cpython";
  snapshot.processes[0].lost.map_full = 1;
  const std::string html = render_finding_list(snapshot);
  EXPECT_THAT(html, HasSubstr("no verdicts for 2 processes"));
  EXPECT_THAT(html, HasSubstr("memory could not be judged for 2 processes"));
  EXPECT_THAT(html, HasSubstr("Some figures are incomplete"));
}

TEST(Page, AMomentIsRoundedBeforeItIsSplitIntoUnits) {
  EXPECT_EQ(format_moment(1'999'600'000), "2.000 s");
  EXPECT_EQ(format_moment(3'599'999'600'000), "1 h 0 min 0.000 s");
  EXPECT_EQ(format_clock(INT64_MAX), "");
}

TEST(Page, Base64PadsEveryLength) {
  EXPECT_EQ(base64(""), "");
  EXPECT_EQ(base64("\xff"), "/w==");
  EXPECT_EQ(base64("\xfb\xef"), "++8=");
  EXPECT_EQ(base64("hook"), "aG9vaw==");
  EXPECT_EQ(base64("pauses"), "cGF1c2Vz");
}

TEST(Page, WhatFillsATemplateIsNotFilledIn) {
  EXPECT_EQ(fill_template("{{a}}, {{b}}", {{"a", "{{b}}"}, {"b", "2"}}), "{{b}}, 2");
  EXPECT_THAT(error_of([] { fill_template("{{c}}", {}); }), HasSubstr("'c'"));
}

TEST(Page, ATargetsTextIsNeverMarkup) {
  const std::string hostile = "</title><!--\"'&\x1b\xff";
  Snapshot snapshot = page_snapshot({{page_method({{"method", hostile}}, 1)}});
  snapshot.processes[0].command = hostile;
  std::string html;
  write_page(snapshot, [&html](std::string_view piece) { html += piece; });
  EXPECT_THAT(html, HasSubstr("&#60;/title&#62;&#60;!--&#34;&#39;&#38;\\x1b\uFFFD"));
  EXPECT_EQ(html.find("<!--"), std::string::npos);
}

// Any of these would end its element early, or change the text whose hash the policy names.
TEST(Page, NoEmbeddedScriptOrStyleHoldsWhatAnHtmlParserWouldChange) {
  for (const auto files : {embedded_page_assets(), embedded_chart_library()}) {
    for (const EmbeddedFile& file : files) {
      if (file.name.ends_with(".html")) continue;
      for (const char* text : {"</script", "</style", "<!--", "\r"})
        EXPECT_EQ(file.bytes.find(text), std::string_view::npos) << file.name;
    }
  }
  EXPECT_THAT(embedded_chart_library().front().bytes.substr(0, 300), HasSubstr("MIT License"));
}

}  // namespace
}  // namespace hookline
