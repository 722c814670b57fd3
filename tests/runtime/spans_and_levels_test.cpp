// Levels, and spans that end on another thread, as listeners get them.
#include <map>
#include <thread>

#include "support.h"

namespace {

using namespace hookline;
using namespace hookline::testing;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::Pair;

HOOKLINE_HOOK(pool, resized, (Level, idle), (Level, wanted, result));
HOOKLINE_SPAN(pool, task, async, (hookline_str, title), (int, status, at_end));
HOOKLINE_SPAN(pool, widest, async, (hookline_str, a), (hookline_str, b), (hookline_str, c),
              (hookline_str, d), (hookline_str, e), (int, f));

using Levels = Isolated;
using AsyncSpans = Isolated;

TEST_F(Levels, ReachEveryKindOfListenerWithTheirSign) {
  const auto typed = listen<resized>([](const resized& event) { event.wanted = event.idle - 1; });
  hookline_value untyped{};
  const auto by_name = listen("pool::resized", [&](const Event& event) {
    untyped = event.get("idle").value_or(hookline_value{});
  });
  const Recorder recorder{"pool"};
  Level wanted;
  HOOKLINE_FIRE(resized, -5, wanted);
  EXPECT_EQ(wanted.value, -6);
  EXPECT_EQ(untyped.type, HOOKLINE_TYPE_LEVEL);
  EXPECT_EQ(untyped.integer, -5);
  EXPECT_THAT(recorder.events(),
              ElementsAre(Fired<resized>(HasField("idle", Level{-5}), HasField("wanted", -6))));
}

TEST_F(AsyncSpans, ArePairedByTheirIdInAnyOrderAndOnAnyThread) {
  std::map<uint64_t, std::string> open;
  std::map<std::string, int> statuses;
  const auto begins = listen<task::begin>(
      [&](const task::begin& begin, const Event& event) { open[event.span_id()] = begin.title; });
  const auto ends = listen<task::end>([&](const task::end& end, const Event& event) {
    statuses[open.at(event.span_id())] = end.status;
  });
  const hookline_token first = HOOKLINE_BEGIN(task, "first");
  const hookline_token second = HOOKLINE_BEGIN(task, "second");
  const hookline_token third = HOOKLINE_BEGIN(task, "third");
  std::jthread{[&] {
    HOOKLINE_END(task, second, 2);
    HOOKLINE_END(task, first, 1);
  }}.join();
  HOOKLINE_END(task, third);
  EXPECT_THAT(statuses, ElementsAre(Pair("first", 1), Pair("second", 2), Pair("third", 0)));
}

TEST_F(AsyncSpans, HaveTheirIdAfterElevenWordsAndOtherEventsHaveNone) {
  const Recorder recorder{"pool::widest"};
  const Recorder others{"test"};
  {
    HOOKLINE_SCOPE(widest, "a", "b", "c", "d", "e", 6);
    HOOKLINE_SCOPE(job, "");
    HOOKLINE_FIRE(tick, 1);
  }
  const auto events = recorder.events();
  ASSERT_THAT(events, ElementsAre(HasField("f", 6), Fired<widest::end>()));
  EXPECT_NE(events[0].span_id, 0);
  EXPECT_EQ(events[0].span_id, events[1].span_id);
  EXPECT_EQ(others.events().size(), 3);
  EXPECT_THAT(others.events(), Each(Field(&RecordedEvent::span_id, 0)));
}

}  // namespace
