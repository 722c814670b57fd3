#include "model/snapshot.h"
#include "model/stopped_time.h"
#include "model/wholeness.h"
#include "support.h"

namespace hookline {
namespace {

Losses added_up(Losses sum, const Losses& more) {
  sum.add(more);
  return sum;
}

TEST(Losses, ASumKnowsUnwatchedIfAnyOfItsPartsDoes) {
  EXPECT_EQ(added_up({.unpaired = 1}, {}).unwatched, std::nullopt);
  EXPECT_EQ(added_up({}, {.unwatched = 0}).unwatched, 0U);
  EXPECT_EQ(added_up({.unwatched = 2}, {}).unwatched, 2U);
  EXPECT_EQ(added_up({.unwatched = 2}, {.unwatched = 3}).unwatched, 5U);
  EXPECT_EQ(added_up({.unwatched = UINT64_MAX}, {.unwatched = 3}).unwatched, UINT64_MAX);
}

TEST(Losses, TheTotalHasEveryReason) {
  const Losses lost{
      .ring_full = 1, .map_full = 2, .unreadable_string = 4, .unpaired = 8, .unwatched = 16};
  EXPECT_EQ(lost.total(), 31);
}

TEST(Losses, SubtractingStopsAtZeroAndLeavesTheUnknownUnknown) {
  Losses lost{.map_full = 5, .unpaired = 1, .unwatched = 4};
  lost.subtract({.map_full = 2, .unpaired = 9, .unwatched = 1});
  EXPECT_EQ(lost, (Losses{.map_full = 3, .unwatched = 3}));
  Losses unchecked;
  unchecked.subtract(lost);
  EXPECT_EQ(unchecked.unwatched, std::nullopt);
}

TEST(Losses, NoneUnwatchedIsNothingLostAndAnythingElseIsALoss) {
  EXPECT_EQ(Losses{.unwatched = 0}, Losses{});
  for (const LossReason& reason : loss_reasons) {
    Losses lost;
    reason.set_in(lost, 1);
    EXPECT_NE(lost, Losses{}) << reason.name;
  }
  for (const Losses& cut :
       {Losses{.cut_pauses = 1}, Losses{.cut_stopped = {1, 1}}, Losses{.cut_gc_pause = {1, 1}}})
    EXPECT_NE(cut, Losses{});
}

TEST(Losses, UnwatchedEventsMakeProbedStoppedTimeALowerBound) {
  ProcessReport process{1, "php", "php", {}, 10, {{"gc_pause", {}, 1, Durations{8, 8, {{8, 1}}}}}};
  process.lost.unwatched = 0;
  EXPECT_TRUE(is_stopped_time_whole(process));
  EXPECT_TRUE(Wholeness(Snapshot{10, "perf", {process}, {}}).is_whole());
  process.lost.unwatched = 1;
  EXPECT_FALSE(is_stopped_time_whole(process));
  EXPECT_TRUE(Wholeness(Snapshot{10, "perf", {process}, {}}).has(Wholeness::Flaw::lost));
  process.rows.clear();
  process.polled_stopped_ns = 8;
  EXPECT_TRUE(is_stopped_time_whole(process));
}

}  // namespace
}  // namespace hookline
