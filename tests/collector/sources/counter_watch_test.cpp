// Recipes, run on this very process, and the watch on a counter that is built on them.
#include "sources/uprobe/links/counter_watch.h"

#include <random>

#include "binary/code/recipe.h"
#include "support.h"

namespace hookline {
namespace {

RecipeResult result_of(const std::function<void(Recipe&)>& write) {
  Recipe recipe;
  write(recipe);
  return run_recipe(recipe.steps(), ProcessMemory{getpid()}, 0);
}

Address place_of(const volatile void* variable) { return reinterpret_cast<Address>(variable); }

TEST(RecipeSteps, LookUpEveryKeyOfATableAndNoOther) {
  std::mt19937_64 dice{15};
  for (size_t size = 0; size < 40; size += 3) {
    std::map<std::uint64_t, std::uint64_t> table;
    while (table.size() < size) table[dice() % 64] = 1 + dice() % 1000;
    for (std::uint64_t key = 0; key < 64; ++key) {
      const RecipeResult result =
          result_of([&](Recipe& recipe) { recipe.finish({recipe.look_up(key, table)}); });
      EXPECT_EQ(result.arguments[0], table.contains(key) ? table.at(key) : 0) << size << ' ' << key;
    }
  }
}

TEST(RecipeSteps, AddUpAnArrayInALoop) {
  const std::array<std::uint32_t, 4> numbers{1, 20, 300, 4000};
  const RecipeResult result = result_of([&](Recipe& recipe) {
    const Term next = recipe.variable(place_of(&numbers));
    const Term sum = recipe.variable(0);
    recipe.repeat_while([&] { return next < place_of(&numbers + 1); },
                        [&] {
                          recipe.assign(sum, recipe.add(sum, recipe.read(next, 4)));
                          recipe.assign(next, next + 4);
                        });
    recipe.finish({sum});
  });
  EXPECT_EQ(result.outcome, HL_IS_EVENT);
  EXPECT_EQ(result.arguments[0], 4321);
}

TEST(RecipeSteps, EndInALossAtABadPointerAndInALoopWithoutEnd) {
  EXPECT_EQ(result_of([](Recipe& recipe) { recipe.finish({recipe.read(8)}); }).outcome,
            HL_CANNOT_READ);
  const auto for_ever = [](Recipe& recipe) {
    recipe.repeat_while([] { return Term{0} == 0; }, [] {});
    recipe.finish();
  };
  EXPECT_EQ(result_of(for_ever).outcome, HL_CANNOT_READ);
}

class WatchedCounter : public testing::Test {
 protected:
  std::uint64_t growth_after_poll() {
    watch.poll();
    return watch.growth().value().at(0);
  }

  static CounterWatch watch_through(const volatile void* pointer, bool is_reset_at_times = false) {
    Recipe recipe;
    recipe.finish({recipe.read(recipe.follow(Value::of_number(place_of(pointer)).read()))});
    return CounterWatch{{{"gc"}, {}, recipe.steps(), is_reset_at_times}};
  }

  volatile std::uint64_t count = 10;
  volatile std::uint64_t* volatile state = &count;
  CounterWatch watch = watch_through(&state);
  std::shared_ptr<const ProcessMemory> memory = std::make_shared<ProcessMemory>(getpid());
};

TEST_F(WatchedCounter, LeavesOutWhatCameBeforeTheWatch) {
  watch.open(memory, 0);
  count = 13;
  EXPECT_EQ(growth_after_poll(), 3);
  watch.restart();
  count = 14;
  EXPECT_EQ(growth_after_poll(), 1);
}

TEST_F(WatchedCounter, CountsFromZeroInARuntimeThatHasNotStarted) {
  state = nullptr;
  watch.open(memory, 0);
  state = &count;
  EXPECT_EQ(growth_after_poll(), 10);
}

TEST_F(WatchedCounter, TakesNoDipForAReset) {
  watch.open(memory, 0);
  count = 4;
  EXPECT_EQ(growth_after_poll(), 0);
  count = 11;
  EXPECT_EQ(growth_after_poll(), 1);
}

TEST_F(WatchedCounter, SurvivesAResetAndTheRuntimesEnd) {
  watch = watch_through(&state, true);
  watch.open(memory, 0);
  count = 2;
  EXPECT_EQ(growth_after_poll(), 2);
  state = nullptr;
  EXPECT_EQ(growth_after_poll(), 2);
  state = &count;
  EXPECT_EQ(growth_after_poll(), 2);
}

TEST_F(WatchedCounter, IsUnknownIfItCannotBeRead) {
  watch.open(memory, std::uint64_t{1} << 60U);
  watch.poll();
  EXPECT_EQ(watch.growth(), std::nullopt);
}

}  // namespace
}  // namespace hookline
