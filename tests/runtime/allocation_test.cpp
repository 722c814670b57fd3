// This program replaces operator new, to count allocations and to make them fail.
#include <cstdlib>
#include <functional>

#include "support.h"

namespace {

long allocations = 0;
long failing_from = -1;

void* allocate(size_t size, size_t alignment) {
  if (failing_from >= 0 && allocations >= failing_from) throw std::bad_alloc{};
  ++allocations;
  return std::aligned_alloc(alignment, (size + alignment) / alignment * alignment);
}

}  // namespace

void* operator new(size_t size) { return allocate(size, alignof(std::max_align_t)); }
void* operator new(size_t size, std::align_val_t alignment) {
  return allocate(size, static_cast<size_t>(alignment));
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, size_t, std::align_val_t) noexcept { std::free(memory); }

namespace {

using namespace hookline;

using Allocation = Isolated;

TEST_F(Allocation, DispatchMakesNone) {
  int calls = 0;
  auto typed = listen<tick>([&](const tick&) { ++calls; });
  const auto untyped =
      listen("test", [&](const Event& event) { calls += event.get("number") ? 1 : 0; });
  for (const uint32_t every_nth : {0U, 1U}) {
    typed.time(every_nth);
    const long before = allocations;
    HOOKLINE_FIRE(tick, 0);
    HOOKLINE_FIRE_REVERSED(tick, 0);
    EXPECT_EQ(allocations, before);
  }
  EXPECT_EQ(calls, 8);
}

TEST_F(Allocation, AFailureAtAnyPointLeavesTheRegistryAsItWas) {
  const auto standing = listen<tick>(note('s'));
  auto on_names = Agent::first().listen("vm", note('n'));
  auto paused = Agent::last().prepare<tick>(note('p'));
  std::vector<Binding> added;
  added.reserve(8);
  const auto keep = [&added](Binding binding) {
    return binding ? added.emplace_back(std::move(binding)).error() : binding.error();
  };
  const std::pair<std::function<Error()>, const char*> changes[] = {
      {[&] { return keep(listen<tick>(note('a'))); }, "sa"},
      {[&] { return keep(listen("test", note('b'))); }, "sab"},
      {[&] { return on_names.add("test"); }, "nsab"},
      {[&] { return paused.enable(); }, "nsabp"},
      {[&] { return define_group("a name too long to be stored in place", {"test"}); }, "nsabp"},
      {[&] {
         return report_class("List", {{"get", "List.get"}});
       },
       "nsabp"}};
  for (const auto& [change, expected] : changes) {
    const std::string before = order_of_tick();
    long failures = 0;
    for (;; ++failures) {
      failing_from = allocations + failures;
      const Error error = change();
      failing_from = -1;
      if (error == HOOKLINE_OK) break;
      ASSERT_EQ(error, HOOKLINE_ERROR_OUT_OF_MEMORY);
      ASSERT_EQ(order_of_tick(), before);
    }
    EXPECT_GT(failures, 0);
    EXPECT_EQ(order_of_tick(), expected);
  }
}

TEST_F(Allocation, DisposalNeedsNone) {
  auto first = listen<tick>(note('a'));
  auto second = listen<tick>(note('b'));
  failing_from = 0;
  first.dispose();
  HOOKLINE_FIRE(tick, 0);
  second.dispose();
  failing_from = -1;
  EXPECT_EQ(order, "b");
  EXPECT_FALSE(HOOKLINE_ENABLED(tick) || is_hooked<tick>());
}

}  // namespace
