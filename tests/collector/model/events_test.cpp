#include "model/events.h"

#include "model/merge.h"
#include "model/process_group.h"
#include "model/stopped_time.h"
#include "model/wholeness.h"
#include "support.h"

namespace hookline {
namespace {

TEST(StandardEvents, RowsComeInTheOrderOfTheirKinds) {
  std::vector<Row> rows;
  for (const char* name :
       {"app.sale", "method", "lock_wait", "exception", "gc_pause", "gc_cause", "gc"})
    rows.push_back({name});
  consolidate(rows);
  std::vector<std::string> names(rows.size());
  std::ranges::transform(rows, names.begin(), &Row::name);
  EXPECT_THAT(names, testing::ElementsAre("gc", "gc_cause", "gc_pause", "exception", "lock_wait",
                                          "method", "app.sale"));
  EXPECT_EQ(kind_of("gc_cause"), EventKind::gc_cause);
  EXPECT_EQ(name_of(EventKind::lock_wait), "lock_wait");
}

TEST(StandardEvents, OnlyLockWaitsStallsAndMethodsAreHot) {
  std::vector<std::string_view> hot;
  std::ranges::copy_if(standard_events, std::back_inserter(hot),
                       [](std::string_view name) { return is_hot(kind_of(name)); });
  EXPECT_THAT(hot, testing::UnorderedElementsAre("lock_wait", "loop_stall", "method"));
}

TEST(StandardEvents, NeitherACauseNorALockWaitNorALoadIsStoppedTime) {
  const Durations one{8, 8, {{8, 1}}};
  const std::vector<Row> rows{{"gc_cause", {}, 1},
                              {"gc_pause", {}, 1, one},
                              {"class_load", {}, 1, one},
                              {"lock_wait", {}, 1, one}};
  const Row pauses = sum_of_pauses(rows).value_or(Row{});
  EXPECT_EQ(pauses.count, 1);
  EXPECT_EQ(pauses.durations.value_or(Durations{}).total_ns, 8);
}

// The sum of a worker that timed its two loads and one collection, and a worker with these rows.
std::vector<Row> grouped_with_timed_worker(std::vector<Row> rows) {
  const std::vector<Row> timed{{"gc", {}, 1, Durations{8, 8, {{8, 1}}}},
                               {"class_load", {{"class", "json"}}, 2, Durations{16, 8, {{8, 2}}}}};
  const Snapshot snapshot{
      1,
      "perf",
      {{1, "a", "cpython", {}, 1, timed}, {2, "a", "cpython", {}, 1, std::move(rows)}},
      {}};
  return group_processes(snapshot).at(0).rows;
}

TEST(ProcessGroup, AnEventThatOneProcessOnlyCountedIsOnlyCountedInTheSum) {
  const std::vector<Row> rows = grouped_with_timed_worker({{"class_load", {{"class", "re"}}, 5}});
  ASSERT_EQ(rows.size(), 3);
  EXPECT_TRUE(rows[0].durations);
  EXPECT_EQ(std::pair(rows[1].count, rows[2].count), std::pair(5UL, 2UL));
  EXPECT_FALSE(rows[1].durations || rows[2].durations);
}

TEST(ProcessGroup, AProcessThatCountedNoneTakesNoDurationsAway) {
  const std::vector<Row> rows = grouped_with_timed_worker({{"class_load"}});
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[1].timed(), 2);
  EXPECT_EQ(count_untimed(rows[1]), 0);
}

}  // namespace
}  // namespace hookline
