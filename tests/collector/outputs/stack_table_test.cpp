#include "outputs/text/stack_table.h"

#include <gmock/gmock.h>

namespace hookline {
namespace {

TEST(StackTable, IsEmptyWithoutStacks) {
  ProcessReport process;
  process.rows = {{"exception", {{"type", "KeyError"}}, 3}};
  EXPECT_EQ(render_stacks(process), "");
}

TEST(StackTable, HasTheWeightiestOfEachEventAndWhatHasNone) {
  ProcessReport process;
  process.slow_pauses.add(SlowPause{.duration_ns = 30'000'000, .stack = {"grow"}});
  process.rows = {{.name = "gc_cause", .labels = {{"cause", "automatic"}}, .count = 90},
                  {.name = "gc_cause",
                   .labels = {{"cause", "gc.collect()"}},
                   .count = 1,
                   .stacks = {{1, {"tidy"}}}},
                  {.name = "exception",
                   .labels = {{"type", "A"}},
                   .count = 9,
                   .stacks = {{4, {"a\x1b", "main"}}, {1, {"b"}}}},
                  {.name = "exception",
                   .labels = {{"type", "B"}},
                   .count = 8,
                   .stacks = {{5, Frames(11, "c")}, {3, {"d"}}}},
                  {.name = "lock_wait",
                   .count = 2,
                   .stacks = {{2, {"read"}, 7'000'000}},
                   .holders = {{3, {"parse"}, 6'000'000}}}};
  EXPECT_EQ(render_stacks(process), R"(
  STACK OF THE LONGEST PAUSE
    30.0 ms
      grow

  STACKS OF gc_cause
    1 time  gc.collect()
      tidy

  STACKS OF exception
    5 times  B
      c
      c
      c
      c
      c
      c
      c
      c
      (3 more frames)
    4 times  A
      a\x1b
      main
    3 times  B
      d
    (1 more; see --json)
    (4 with no stack)

  STACKS OF lock_wait
    2 times, 7.00 ms
      read

  LOCK HOLDERS OF lock_wait
    6.00 ms
      parse
)");
}

}  // namespace
}  // namespace hookline
