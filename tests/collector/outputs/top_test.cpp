#include <clocale>
#include <random>

#include "base/text.h"
#include "outputs/top/layout.h"
#include "outputs/top_support.h"

namespace hookline::top {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class Utf8Locale {
 public:
  Utf8Locale() = default;
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() { freelocale(uselocale(earlier_)); }

 private:
  locale_t earlier_ = uselocale(newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr));
};

void show_frame(View& view, Board& board, std::vector<Pauser>& pausers) {
  for (Pauser& pauser : pausers) board.take(pauser.seen(), 0);
  Frame frame = board.frame(0);
  frame.time_of_day = "12:00:00";
  view.show(std::make_shared<const Frame>(std::move(frame)));
}

std::vector<int> pids_in(const View& view) {
  std::vector<int> pids;
  for (const Listed& listed : view.listing()) pids.push_back(listed.process->report->pid);
  return pids;
}

std::string screen_of(View& view, Size size = {}) {
  std::string text;
  for (const Line& line : draw_screen(view, size)) text += line.text() + '\n';
  return text;
}

void type_keys(View& view, std::string_view keys) {
  for (const char key : keys) view.press(static_cast<unsigned char>(key));
}

struct TopView : testing::Test {
  TopView() {
    for (int pid = 1; pid <= 40; ++pid) pausers.emplace_back(pid, "vm" + std::to_string(pid));
    pausers[4].pause(0.2);
    pausers[9].pause(0.1);
    next_frame();
  }
  void next_frame() { show_frame(view, board, pausers); }
  [[nodiscard]] int selected() const { return pids_in(view).at(view.cursor()); }

  Board board{{}};
  View view{{}};
  std::vector<Pauser> pausers;
};

TEST_F(TopView, TheSelectionFollowsItsProcessOnceItHasBeenMoved) {
  EXPECT_EQ(selected(), 5);
  pausers[9].pause(0.3);
  next_frame();
  EXPECT_EQ(selected(), 10);
  view.press(Key::down);
  pausers[4].pause(0.9);
  next_frame();
  EXPECT_EQ(std::pair(selected(), view.cursor()), std::pair(5, size_t{0}));
  view.press('r');
  EXPECT_EQ(std::pair(selected(), view.cursor()), std::pair(5, size_t{39}));
  EXPECT_THAT(screen_of(view), HasSubstr("22-40 of 40"));
  view.press(Key::page_up);
  EXPECT_EQ(view.cursor(), 39 - 19);
}

TEST_F(TopView, RowsWithNoValueAndEndedOnesComeLastInBothDirections) {
  pausers[0].pause(0.5);
  board.take(pausers[0].seen(Phase::ended), 0);
  pausers.erase(pausers.begin());
  next_frame();
  type_keys(view, ">>");
  EXPECT_EQ(std::pair(pids_in(view)[0], pids_in(view)[39]), std::pair(5, 1));
  view.press('r');
  EXPECT_EQ(std::pair(pids_in(view)[0], pids_in(view)[39]), std::pair(10, 1));
}

TEST_F(TopView, AFilterTakesEveryKeyAsTextAndErasesWholeCharacters) {
  type_keys(view, "/VM4");
  EXPECT_THAT(pids_in(view), ElementsAre(4, 40));
  EXPECT_TRUE(view.press('q'));
  EXPECT_THAT(screen_of(view), HasSubstr("No process matches 'VM4q'"));
  type_keys(view,
            "é\x7f\x7f"
            "0\n");
  EXPECT_THAT(pids_in(view), ElementsAre(40));
  view.press(Key::escape);
  EXPECT_EQ(pids_in(view).size(), 40);
  EXPECT_FALSE(view.press('q'));
}

TEST_F(TopView, AnOpenProcessStaysWhenItLeavesTheTable) {
  view.press(Key::enter);
  pausers.erase(pausers.begin() + 4);
  next_frame();
  EXPECT_THAT(screen_of(view), HasSubstr("vm5 (pid 5, hookline) ended"));
  EXPECT_THAT(screen_of(view), HasSubstr("hookline top --methods --pid 5"));
  view.press(Key::escape);
  EXPECT_EQ(selected(), 10);
}

TEST_F(TopView, TheColumnThatSortsIsAlwaysOnTheScreen) {
  for (size_t step = 0; step < column_rules.size(); ++step) {
    view.press('>');
    EXPECT_THAT(screen_of(view, {30, 10}),
                HasSubstr(std::string{rule_of(view.query().sort).title}));
  }
}

TEST_F(TopView, ASampledRowIsMarkedAndHasNoRate) {
  pausers[4].report.rows.push_back({.name = "app.noisy", .count = 500, .observed_fraction = 0.25});
  next_frame();
  EXPECT_THAT(screen_of(view), HasSubstr("sampled"));
  view.press(Key::enter);
  EXPECT_THAT(screen_of(view), testing::ContainsRegex("app.noisy +500 +- .*25% of the time"));
}

TEST_F(TopView, MethodsSortByTheirRateNowAndKeepTheirHeadingWhenScrolled) {
  std::vector<Row>& rows = pausers[4].report.rows;
  for (std::uint64_t method = 1; method <= 100; ++method)
    rows.push_back({"method", {{"method", "m" + std::to_string(method)}}, 100 * method});
  next_frame();
  rows[2].count += 7;
  next_frame();
  type_keys(view, "\nG");
  EXPECT_THAT(screen_of(view), testing::ContainsRegex("\nMETHOD .*\nm1 +107 +7/s"));
  type_keys(view, "<");
  EXPECT_THAT(screen_of(view), Not(HasSubstr("\nm1 ")));
}

TEST_F(TopView, APlainFrameTellsOfEachLossOnce) {
  pausers[0].report.lost.map_full = 1200;
  next_frame();
  std::set<std::string> told;
  EXPECT_THAT(plain_frame(view, told), HasSubstr("vm1 (pid 1, hookline): lost 1,200 map_full"));
  const std::string again = plain_frame(view, told);
  EXPECT_THAT(again, HasSubstr("Lost 1,200 events."));
  EXPECT_THAT(again, Not(HasSubstr("map_full")));
}

TEST(TopLines, TextIsMeasuredInColumnsAndCutBetweenCharacters) {
  const Utf8Locale locale;
  EXPECT_EQ(fit("日本語日本語", 8, true, Charset::utf8), "日…本語 ");
  EXPECT_EQ(fit("e\u0301", 2, false, Charset::utf8), " e\u0301");
  EXPECT_EQ(legible("\u0301a\u0301\u0301\u0301\u200d\x1b\xff", Charset::utf8),
            "\\u0301a\u0301\u0301\\u0301\\u200d\\x1b\ufffd");
  EXPECT_EQ(legible("5 µs 日", Charset::ascii), "5 us \\u65e5");
  const std::vector<double> shares{0, 0.001, 0.1, 1};
  EXPECT_EQ(sparkline(shares, Charset::utf8), "·▁▅█");
  EXPECT_EQ(sparkline(shares, Charset::ascii), "_.+@");
}

// With one space between cells.
std::string squeezed_screen(View& view, Size size) {
  std::string text = screen_of(view, size);
  text.erase(
      std::unique(text.begin(), text.end(), [](char a, char b) { return a == ' ' && b == ' '; }),
      text.end());
  return text;
}

TEST(TopGauges, HeapIsThereOnlyIfAProcessHasOneAndSorts) {
  Board board{{}};
  View view{{}};
  std::vector<Pauser> pausers{Pauser{1}};
  show_frame(view, board, pausers);
  EXPECT_THAT(screen_of(view, {200, 24}), Not(HasSubstr("HEAP")));
  pausers.push_back(polled_jvm(2, 600));
  pausers.push_back(polled_jvm(3, 900));
  show_frame(view, board, pausers);
  EXPECT_THAT(squeezed_screen(view, {200, 24}),
              HasSubstr("2 java hookline 25.0% - - - - 600B 30/s 34/s"));
  EXPECT_THAT(screen_of(view, {80, 24}), HasSubstr("HEAP"));
  type_keys(view, ">>>>>");
  EXPECT_EQ(view.query().sort, column_named("HEAP"));
  EXPECT_THAT(pids_in(view), ElementsAre(3, 2, 1));
}

TEST(TopGauges, APageHasTheGaugesAndOfAPolledRowOnlyItsTotal) {
  Board board{{}};
  View view{{}};
  std::vector<Pauser> pausers{polled_jvm(2, 600)};
  show_frame(view, board, pausers);
  type_keys(view, "\n");
  const std::string page = squeezed_screen(view, {100, 40});
  EXPECT_THAT(page, HasSubstr("GAUGE LAST MIN MAX\nheap_used_bytes 600B 512B 600B\n"
                              " Eden 300B 100B 400B\nthreads 12 9 1,500\n"));
  EXPECT_THAT(page, HasSubstr("\ngc 4 - 200ms - - -\n"));
  EXPECT_THAT(squeezed_screen(view, {22, 40}), HasSubstr("\nthreads 12"));
  type_keys(view, "/eden\n");
  EXPECT_THAT(squeezed_screen(view, {100, 40}), HasSubstr("400B\n\n"));
}

TEST(TopLayout, AnyKeysNamesAndSizeGiveAScreenThatFitsAndHasNoControls) {
  const Utf8Locale locale;
  std::mt19937 random{7};
  const std::vector<std::string> pieces{"a",    " ",  "日",   "\u0301", "\x1b[2J",
                                        "\xff", "\n", "🙂", "\u202e"};
  const auto name = [&] {
    std::string text;
    for (size_t left = random() % 60; left > 0; --left) text += pieces[random() % pieces.size()];
    return text;
  };
  const std::string letters = "\n\n\x1b\x1b\x7f/<>rwpn?jkgG\xe6\x97";
  for (const Charset charset : {Charset::ascii, Charset::utf8}) {
    Board board{{}};
    View view{{.has_methods = true, .charset = charset}};
    std::vector<Pauser> pausers;
    for (int round = 0; round < 600; ++round) {
      if (round % 100 == 20) {
        Pauser& added = pausers.emplace_back(round, name());
        added.pause(0.0001 * round);
        added.report.lost.unpaired = random() % 2;
        added.report.rows.push_back({"method", {{"method", name()}}, random()});
        added.report.rows.push_back({name(), {{name(), name()}}, random()});
        added.report.gauges = {{"heap_used_bytes", {}, round},
                               {name(), {{name(), name()}}, -round}};
      }
      if (round % 10 == 5) show_frame(view, board, pausers);
      view.press(static_cast<unsigned char>(letters[random() % letters.size()]));
      const Size size{1 + random() % (round % 2 == 0 ? 20 : 200), 1 + random() % 30};
      const Lines lines = draw_screen(view, size);
      ASSERT_EQ(lines.size(), size.height);
      for (const Line& line : lines) {
        const std::string text = line.text();
        ASSERT_LE(width_of(text), size.width) << text;
        ASSERT_EQ(text, printable(text));
        ASSERT_TRUE(charset == Charset::utf8 || count_characters(text) == text.size()) << text;
      }
    }
  }
}

TEST(TopGauges, AHeapThatIsKnownOnlyAfterCollectionsIsShown) {
  Board board{{}};
  View view{{}};
  std::vector<Pauser> pausers{Pauser{1}, Pauser{2}};
  pausers[0].report.gauges = {{"heap_after_gc_bytes", {}, 300}};
  pausers[1].report.gauges = {{"heap_after_gc_bytes", {}, 500}, {"heap_used_bytes", {}, 700}};
  show_frame(view, board, pausers);
  EXPECT_THAT(screen_of(view),
              testing::AllOf(HasSubstr("300B"), HasSubstr("700B"), Not(HasSubstr("500B"))));
}

TEST(TopGauges, AnUpperBoundIsMarkedInTheListAndOnThePage) {
  Board board{{}};
  View view{{}};
  std::vector<Pauser> pausers{Pauser{1}};
  pausers[0].report.gauges = {{"heap_after_gc_bytes", {}, 12 << 20, 100, 12 << 20}};
  pausers[0].report.gauges[0].is_upper_bound = true;
  show_frame(view, board, pausers);
  EXPECT_THAT(screen_of(view), HasSubstr("<12.0MiB"));
  type_keys(view, "\n");
  EXPECT_THAT(screen_of(view, {120, 50}), HasSubstr("<100B"));
}

TEST(TopNotes, OnlyAProcessThatWasKilledForMemoryIsMarkedSo) {
  Board board{{}};
  View view{{}};
  std::vector<Pauser> pausers{Pauser{1}};
  show_frame(view, board, pausers);
  EXPECT_THAT(screen_of(view, {200, 24}), Not(HasSubstr("oom-killed")));
  pausers[0].report.memory.was_killed = true;
  board.take(pausers[0].seen(Phase::ended), 0);
  view.show(std::make_shared<const Frame>(board.frame(0)));
  EXPECT_THAT(screen_of(view, {200, 24}), HasSubstr("oom-killed,ended"));
}

TEST(TopVerdicts, TheLatestStaysInTheListAndItsEvidenceIsOnThePage) {
  Board board{{}};
  View view{{}};
  std::vector<Pauser> pausers{Pauser{1}};
  pausers[0].report.service = "shop\x1b";
  show_frame(view, board, pausers);
  EXPECT_THAT(screen_of(view), Not(HasSubstr("VERDICT")));

  const std::vector<SlowPause> pauses{
      {.at_ns = 1, .duration_ns = 500'000'000, .verdict = PauseVerdict::work},
      {.at_ns = 1'755'000'000,
       .duration_ns = 245'000'000,
       .cause = "System.gc()\x1b",
       .verdict = PauseVerdict::throttled,
       .cpu_ns = 40'000'000,
       .throttled = true}};
  for (const SlowPause& pause : pauses) pausers[0].report.slow_pauses.add(pause);
  Observation seen = pausers[0].seen();
  seen.new_slow_pauses = pauses;
  board.take(seen, 0);
  show_frame(view, board, pausers);
  EXPECT_THAT(screen_of(view), testing::AllOf(HasSubstr("throttled"), HasSubstr("shop\\x1b")));
  view.press('\n');
  EXPECT_THAT(squeezed_screen(view, {200, 24}),
              testing::AllOf(HasSubstr("throttled, 245 ms of gc_pause (System.gc()\\x1b), 1 s ago"),
                             HasSubstr("Evidence: 40.0 ms on a CPU, throttled."),
                             HasSubstr("1 work (500 ms), 1 throttled (245 ms)")));
}

}  // namespace
}  // namespace hookline::top
