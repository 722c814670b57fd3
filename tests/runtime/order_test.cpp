// Agents, order, counted listeners, reservation, the meta hook and timing.
#include <atomic>
#include <barrier>
#include <thread>

#include "support.h"

namespace {

using namespace hookline;
using namespace hookline::testing;
using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

HOOKLINE_HOOK(test, teardown, reversed);

using Order = Isolated;
using Agents = Isolated;
using CountedListeners = Isolated;
using Availability = Isolated;
using MetaHook = Isolated;
using Timing = Isolated;
using Errors = Isolated;

template <typename Hook, typename Note>
std::vector<Binding> one_of_each(const Agent& second, const Agent& third, Note note) {
  std::vector<Binding> bindings;
  bindings.push_back(Agent::last().listen<Hook>(note('L')));
  bindings.push_back(third.listen<Hook>(note('3')));
  for (const char name : {'a', 'b', 'c'}) bindings.push_back(listen<Hook>(note(name)));
  bindings.push_back(second.listen<Hook>(note('2')));
  bindings.push_back(Agent::first().listen<Hook>(note('F')));
  return bindings;
}

TEST_F(Order, AgentIdsGiveTheOrder) {
  const Agent second{"second"};
  const Agent third{"third"};
  const auto bindings = one_of_each<tick>(second, third, [this](char name) { return note(name); });
  EXPECT_GE(second.id(), 2);
  EXPECT_EQ(order_of_tick(), "Fabc23L");
}

TEST_F(Order, AReversedHookOrDispatchReversesAgentsAndKeepsTheOrderInsideEach) {
  const Agent second{"second"};
  const Agent third{"third"};
  const auto on_tick = one_of_each<tick>(second, third, [this](char name) { return note(name); });
  const auto on_teardown =
      one_of_each<teardown>(second, third, [this](char name) { return note(name); });
  HOOKLINE_FIRE_REVERSED(tick, 0);
  HOOKLINE_FIRE(teardown);
  HOOKLINE_FIRE_REVERSED(teardown);
  EXPECT_EQ(order,
            "L32abcF"
            "L32abcF"
            "L32abcF");
}

TEST_F(Agents, DestroyingOneDisposesOfItsBindingsAndItsIdIsThenRefused) {
  Binding binding;
  hookline_agent id = 0;
  {
    const Agent agent{"passing"};
    id = agent.id();
    binding = agent.listen<tick>(note('a'));
  }
  EXPECT_EQ(order_of_tick(), "");
  EXPECT_NE(Agent{"next"}.id(), id);
  for (const hookline_agent bad : {id, id + 1000}) {
    EXPECT_EQ(Agent::with_id(bad).listen<tick>(note('b')).error(), HOOKLINE_ERROR_INVALID_AGENT);
    EXPECT_EQ(hookline_release_agent(bad), HOOKLINE_ERROR_INVALID_AGENT);
  }
  EXPECT_EQ(hookline_release_agent(HOOKLINE_AGENT_DEFAULT), HOOKLINE_ERROR_INVALID_AGENT);
}

void count_call(const hookline_event*, void* calls) { ++*static_cast<int*>(calls); }

TEST_F(CountedListeners, TheSamePairKeepsItsPlaceRunsOnceAndRaisesItsCount) {
  const auto write_x = [](const hookline_event*, void* text) {
    *static_cast<std::string*>(text) += 'x';
  };
  hookline_add_listener(find<tick>(), write_x, &order, nullptr, nullptr);
  const auto later = listen<tick>(note('a'));
  hookline_add_listener(find<tick>(), write_x, &order, nullptr, nullptr);
  EXPECT_EQ(order_of_tick(), "xa");
  hookline_drop_listener(find<tick>(), write_x, &order);
  EXPECT_EQ(order_of_tick(), "xa");
  hookline_drop_listener(find<tick>(), write_x, &order);
  EXPECT_EQ(order_of_tick(), "a");
}

TEST_F(CountedListeners, APlainRemovalIgnoresTheCountAndNullDataMeansAnyData) {
  std::array<int, 3> calls{};
  for (int round = 0; round < 2; ++round) {
    for (int& each : calls)
      hookline_add_listener(find<tick>(), count_call, &each, nullptr, nullptr);
  }
  hookline_remove_listener(find<tick>(), count_call, &calls[1]);
  HOOKLINE_FIRE(tick, 0);
  hookline_remove_listener(find<tick>(), count_call, nullptr);
  HOOKLINE_FIRE(tick, 0);
  EXPECT_THAT(calls, ElementsAre(1, 0, 1));
}

TEST_F(Availability, ReservationsAreCountedAndAListenerReservesToo) {
  reserve<tick>();
  reserve<tick>();
  unreserve<tick>();
  EXPECT_TRUE(is_reserved<tick>() && !is_hooked<tick>());
  unreserve<tick>();
  EXPECT_FALSE(is_reserved<tick>());
  EXPECT_EQ(unreserve<tick>(), HOOKLINE_ERROR_ILLEGAL_ARGUMENT);
  const auto binding = listen<job::end>(note('a'));
  EXPECT_TRUE(is_reserved<job>() && is_hooked<job>());
}

TEST_F(Availability, DisablingFailsWhileInUseAndIsThenForGood) {
  reserve<tick>();
  EXPECT_EQ(disable<tick>(), HOOKLINE_ERROR_IN_USE);
  unreserve<tick>();
  auto binding = listen<tick>(note('a'));
  EXPECT_EQ(disable<tick>(), HOOKLINE_ERROR_IN_USE);
  binding.dispose();
  EXPECT_EQ(disable<tick>(), HOOKLINE_OK);
  EXPECT_FALSE(is_enabled<tick>());
  EXPECT_EQ(reserve<tick>(), HOOKLINE_ERROR_DISABLED);
  EXPECT_EQ(listen<tick>(note('b')).error(), HOOKLINE_ERROR_DISABLED);
  const auto on_prefix = listen("test", note('c'));
  EXPECT_FALSE(HOOKLINE_ENABLED(tick));
}

TEST_F(Availability, FiringOnceDisablesEvenWithNoListener) {
  HOOKLINE_FIRE_ONCE(tick, 0);
  EXPECT_FALSE(is_enabled<tick>());
}

TEST_F(Availability, OfThreadsThatFireOnceOneDelivers) {
  std::atomic<int> calls = 0;
  const auto binding = listen<tick>([&](const tick&) { ++calls; });
  std::barrier start{8};
  std::vector<std::jthread> threads(8);
  for (auto& thread : threads) {
    thread = std::jthread{[&] {
      start.arrive_and_wait();
      HOOKLINE_FIRE_ONCE(tick, 0);
      HOOKLINE_FIRE(tick, 0);
    }};
  }
  threads.clear();
  EXPECT_EQ(calls, 1);
  EXPECT_FALSE(HOOKLINE_ENABLED(tick));
}

TEST_F(Order, TheSiteAndLaterListenersSeeAResultAndOtherFieldsCannotBeWritten) {
  const auto typed = listen<greeting>([](const greeting& event) { event.reply += 20; });
  const auto untyped = listen("test::greeting", [](const Event& event) {
    hookline_value value = event.get("reply").value_or(hookline_value{});
    value.integer *= -2;
    EXPECT_EQ(event.set("reply", value), HOOKLINE_OK);
    EXPECT_EQ(event.set("mood", value), HOOKLINE_ERROR_ILLEGAL_ARGUMENT);
    EXPECT_EQ(event.set("none", value), HOOKLINE_ERROR_INVALID_EVENT);
  });
  int reply = 1;
  HOOKLINE_FIRE(greeting, "", 0, reply);
  EXPECT_EQ(reply, -42);
}

TEST_F(MetaHook, AnnouncesRealChangesAndIsSilentOnDuplicatesDecrementsAndRefusals) {
  disable<teardown>();
  Recorder recorder{"registry::listeners_changed"};
  recorder.clear();
  int calls = 0;
  hookline_binding id = 0;
  hookline_listen_options options = HOOKLINE_LISTEN_OPTIONS;
  options.agent = HOOKLINE_AGENT_FIRST;
  for (int round = 0; round < 2; ++round)
    hookline_add_listener(find<tick>(), count_call, &calls, &options, &id);
  hookline_add_listener(find<teardown>(), count_call, &calls, &options, nullptr);
  for (int round = 0; round < 3; ++round) hookline_drop_listener(find<tick>(), count_call, &calls);
  const auto change = [id](bool added) {
    return Fired<meta::listeners_changed>(HasField("target", "test::tick"), HasField("binding", id),
                                          HasField("agent", 0), HasField("added", added));
  };
  EXPECT_THAT(recorder.events(), ElementsAre(change(true), change(false)));
}

TEST_F(Timing, IsOptInAndKeepsCallsTimesAndTheSourceLine) {
  const int line = __LINE__ + 1;
  auto binding =
      listen<tick>([](const tick& event) { std::this_thread::sleep_for(event.number * 1ms); });
  HOOKLINE_FIRE(tick, 0);
  EXPECT_EQ(binding.timing().calls, 0);
  binding.time();
  HOOKLINE_FIRE(tick, 5);
  HOOKLINE_FIRE(tick, 1);
  const hookline_timing timing = binding.timing();
  EXPECT_EQ(timing.calls, 2);
  EXPECT_GE(timing.longest_ns, 5'000'000);
  EXPECT_GE(timing.last_ns, 1'000'000);
  EXPECT_GE(timing.total_ns - timing.last_ns, 5'000'000);
  EXPECT_THAT(timing.source, ::testing::ContainsRegex("order_test.cpp:(" + std::to_string(line) +
                                                      "|" + std::to_string(line + 1) + ")$"));
}

TEST_F(Timing, SamplesEachListenersNthCallForAllAtOnceAndNeverChangesDelivery) {
  const auto before = listen<tick>(note('a'));
  hookline_set_timing(HOOKLINE_ALL_BINDINGS, 2);
  const auto after = listen<tick>(note('b'));
  for (int round = 0; round < 5; ++round) EXPECT_EQ(order_of_tick(), "ab");
  hookline_set_timing(HOOKLINE_ALL_BINDINGS, 0);
  EXPECT_EQ(order_of_tick(), "ab");
  for (const Binding* binding : {&before, &after}) {
    EXPECT_EQ(std::pair(binding->timing().calls, binding->timing().timed_calls),
              std::pair(5UL, 2UL));
  }
}

TEST_F(Timing, ACallOverTheThresholdFiresSlowListener) {
  const Recorder recorder{"registry::slow_listener"};
  auto binding =
      listen<tick>([](const tick& event) { std::this_thread::sleep_for(event.number * 1ms); });
  binding.time();
  HOOKLINE_FIRE(tick, 101);
  hookline_set_slow_threshold(3'600'000'000'000);
  HOOKLINE_FIRE(tick, 101);
  EXPECT_THAT(recorder.events(),
              ElementsAre(Fired<meta::slow_listener>(
                  HasField("hook", "test::tick"), HasField("binding", binding.id()),
                  HasFieldThat<int64_t>("nanoseconds", ::testing::Gt(100'000'000)))));
}

TEST_F(Errors, AreDistinctValuesWithDistinctTexts) {
  std::set<std::string> texts;
  for (int error = HOOKLINE_OK; error <= HOOKLINE_ERROR_OUT_OF_MEMORY; ++error)
    texts.insert(hookline_error_text(static_cast<Error>(error)));
  EXPECT_EQ(texts.size(), 8);
  EXPECT_EQ(hookline_reserve(hookline_find_path("no::such")), HOOKLINE_ERROR_INVALID_EVENT);
  EXPECT_EQ(hookline_add_listener(find<tick>(), nullptr, nullptr, nullptr, nullptr),
            HOOKLINE_ERROR_ILLEGAL_ARGUMENT);
  EXPECT_EQ(hookline_dispose(~0UL), HOOKLINE_ERROR_ILLEGAL_ARGUMENT);
  EXPECT_EQ(hookline_find_path("test::job::end"), find<job::end>());
}

TEST_F(Errors, OptionsOfALaterVersionAreTakenOnlyIfTheNewPartIsZero) {
  struct {
    hookline_listen_options known = HOOKLINE_LISTEN_OPTIONS;
    uint64_t added = 1;
  } later;
  int calls = 0;
  const auto add = [&] {
    return hookline_add_listener(find<tick>(), count_call, &calls, &later.known, nullptr);
  };
  for (const size_t size : {size_t{0}, sizeof later}) {
    later.known.size = size;
    EXPECT_EQ(add(), HOOKLINE_ERROR_ILLEGAL_ARGUMENT);
  }
  EXPECT_FALSE(is_hooked<tick>());
  later.added = 0;
  EXPECT_EQ(add(), HOOKLINE_OK);
}

TEST_F(Errors, AnExceptionGoesToTheHandlerAndSkipsNobody) {
  const auto first = listen<tick>([](const tick&) { throw std::runtime_error{"boom"}; });
  const auto second = listen<tick>(note('a'));
  EXPECT_EQ(order_of_tick(), "a");
  EXPECT_THAT(
      errors,
      ElementsAre(::testing::ContainsRegex("test::tick from .*order_test.cpp.* threw: boom")));
}

TEST_F(Errors, AfterShutdownFiringIsSafeAndDeliversNothing) {
  const Agent agent{"agent"};
  const auto binding = agent.listen<tick>(note('a'));
  const hookline_token token = HOOKLINE_BEGIN(job, "");
  EXPECT_EQ(hookline_shutdown(), HOOKLINE_OK);
  HOOKLINE_END(job, token);
  EXPECT_EQ(order_of_tick(), "");
  EXPECT_EQ(listen<tick>(note('b')).error(), HOOKLINE_ERROR_DISABLED);
  EXPECT_THAT(errors, IsEmpty());
}

}  // namespace
