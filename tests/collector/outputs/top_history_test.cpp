#include <random>

#include "outputs/top_support.h"

namespace hookline::top {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

auto shares_are(const std::vector<double>& shares) { return Pointwise(DoubleNear(1e-6), shares); }

TEST(TopHistory, AWindowHoldsOnlyItsOwnIntervals) {
  Pauser vm;
  vm.pause(0.5);
  vm.tick();
  for (const double seconds : {0.01, 0.02, 0.03}) vm.pause(seconds);
  vm.report.rows[1].count = 40;
  vm.tick(2);
  const Figures recent = vm.history.figures(2);
  EXPECT_NEAR(recent.paused_share(), 0.03, 1e-6);
  EXPECT_NEAR(recent.durations.percentile_seconds(50), 0.02, 1e-6);
  EXPECT_NEAR(recent.durations.max_seconds(), 0.03, 1e-6);
  EXPECT_EQ(std::tuple(recent.pauses, recent.loads, recent.events), std::tuple(3, 40, 43));
  EXPECT_EQ(vm.history.figures(10).seconds, 3);
  vm.tick(500);
  EXPECT_EQ(vm.history.figures(10).pauses, 0);
  EXPECT_EQ(vm.history.figures(whole_watch).durations.max_seconds(), 0.5);
  EXPECT_EQ(vm.history.paused_shares(1000).size(), History::least_intervals);
}

TEST(TopHistory, ALongPauseShowsWhileItLastsAndFillsTheIntervalsThatItCovered) {
  Pauser vm;
  vm.tick();
  vm.begin();
  vm.tick(3);
  EXPECT_THAT(vm.history.paused_shares(9), shares_are({0, 0, 1, 1}));
  EXPECT_EQ(vm.history.open_pause_seconds(), 2);
  vm.end(3.5);
  vm.tick(2);
  EXPECT_THAT(vm.history.paused_shares(9), shares_are({0, 0.5, 1, 1, 1, 0}));
  EXPECT_EQ(vm.history.open_pause_seconds(), 0);
}

TEST(TopHistory, APauseThatNeverEndsIsWithdrawnWhenOthersComeAndGo) {
  Pauser vm;
  vm.begin();
  vm.tick(3);
  vm.pause(0.1);
  vm.tick(3);
  EXPECT_THAT(vm.history.paused_shares(9), shares_are({0, 0, 0, 0.1, 0, 0}));
}

TEST(TopHistory, PausesOnManyThreadsFillOnlyTheirOwnInterval) {
  Pauser vm;
  vm.tick();
  for (int thread = 0; thread < 8; ++thread) vm.pause(0.9);
  vm.tick();
  EXPECT_THAT(vm.history.paused_shares(9), shares_are({0, 1}));
  EXPECT_EQ(vm.history.figures(whole_watch).paused_share(), 1);
}

TEST(TopHistory, EveryPausedSecondIsPlacedOnceAndNoIntervalOverflows) {
  std::mt19937 random{7};
  Pauser vm;
  double now = 0;
  double paused = 0;
  const auto pass = [&](double most) {
    const double seconds = std::uniform_real_distribution{1e-3, most}(random);
    for (now += seconds; vm.report.seconds + 1 < now;) vm.tick();
    return seconds;
  };
  while (now < 100) {
    pass(random() % 2 == 0 ? 0.05 : 2);
    vm.begin();
    const double seconds = pass(random() % 4 == 0 ? 5 : 0.3);
    vm.end(seconds);
    paused += seconds;
  }
  vm.tick();
  double placed = 0;
  for (const double share : vm.history.paused_shares(1000)) {
    EXPECT_LE(share, 1 + 1e-9);
    placed += share;
  }
  EXPECT_NEAR(placed, paused, 1e-3);
}

TEST(TopHistory, APauseThatIsInNoRowYetShowsWhileItLasts) {
  Pauser vm;
  vm.report.is_in_pause = true;
  vm.tick(3);
  EXPECT_EQ(vm.history.open_pause_seconds(), 2);
  vm.report.is_in_pause = false;
  vm.pause(2.5);
  vm.tick();
  EXPECT_EQ(vm.history.figures(10).pauses, 1);
  EXPECT_DOUBLE_EQ(vm.history.figures(10).paused_seconds, 2.5);
}

TEST(TopHistory, ACounterThatFallsGainsNothing) {
  Pauser vm;
  vm.pause(0.5);
  vm.tick();
  vm.report.rows.clear();
  vm.tick();
  EXPECT_EQ(vm.history.figures(1).events, 0);
  EXPECT_EQ(vm.history.figures(1).paused_share(), 0);
}

TEST(TopBoard, AnEndedProcessLingersAndItsLossesStay) {
  Board board{{}};
  Pauser vm;
  vm.report.lost.unpaired = 3;
  board.take(vm.seen(Phase::ended), 1);
  EXPECT_TRUE(board.frame(60).processes.at(0)->has_ended);
  const Frame later = board.frame(61);
  EXPECT_EQ(std::tuple(later.processes.size(), board.size(), later.ended, later.lost.unpaired),
            std::tuple(0, 0, 1, 3));
}

TEST(TopBoard, AProcessThatRunsAnotherProgramEndsOnce) {
  Board board{{}};
  Pauser vm;
  for (const double now : {1, 2, 30, 31}) {
    board.take(vm.seen(Phase::replaced), now);
    EXPECT_EQ(board.frame(now).processes.size(), now < 10 ? 1 : 0);
  }
  board.take(vm.seen(Phase::ended), 32);
  const Frame last = board.frame(32);
  EXPECT_EQ(std::tuple(last.processes.size(), last.ended), std::tuple(0, 1));
}

TEST(TopBoard, ChurnIsBoundedAndPushesOutOnlyItsOwnCommand) {
  Board board{{}};
  board.take(Pauser{1, "rare"}.seen(Phase::ended), 0);
  for (int pid = 2; pid <= 1000; ++pid) board.take(Pauser{pid, "job"}.seen(Phase::ended), pid);
  EXPECT_EQ(board.size(), Board::max_ended);
  const Frame frame = board.frame(1000);
  EXPECT_EQ(frame.ended, 1000);
  EXPECT_EQ(frame.processes.front()->report->command, "rare");
  EXPECT_EQ(frame.processes.back()->report->pid, 1000);
}

TEST(TopHistory, PolledStoppedTimeThatComesAtOnceFillsTheIntervalsBefore) {
  Pauser jvm = polled_jvm(1, 0);
  jvm.report.polled_stopped_ns = 0;
  jvm.tick(3);
  jvm.report.polled_stopped_ns = 2'500'000'000;
  jvm.tick(2);
  EXPECT_THAT(jvm.history.paused_shares(9), shares_are({0, 0.5, 1, 1, 0}));
  EXPECT_EQ(jvm.history.figures(whole_watch).paused_share(), 0.5);
}

}  // namespace
}  // namespace hookline::top
