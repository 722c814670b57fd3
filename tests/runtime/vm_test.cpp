// The standard events: phases, threads, interest and the delivery log.
#include <bit>
#include <thread>

#include "support.h"

namespace {

using namespace hookline;
using namespace hookline::testing;
using ::testing::ElementsAre;
using ::testing::Pair;

using Vm = Isolated;

void fire_all_31() {
  const void* address = nullptr;
  size_t size = 0;
  HOOKLINE_FIRE(vm::start);
  HOOKLINE_FIRE(vm::init);
  HOOKLINE_FIRE(vm::death);
  HOOKLINE_SCOPE(vm::thread, "main");
  HOOKLINE_FIRE(vm::class_file_load, "A", address, size);
  HOOKLINE_FIRE(vm::class_load, "A");
  HOOKLINE_FIRE(vm::class_prepare, "A");
  HOOKLINE_FIRE(vm::exception, "E", "A.f", 1);
  HOOKLINE_FIRE(vm::exception_catch, "E", "A.f", 2);
  HOOKLINE_FIRE(vm::single_step, "A.f", 3);
  HOOKLINE_FIRE(vm::frame_pop, "A.f", false);
  HOOKLINE_FIRE(vm::breakpoint, "A.f", 4);
  HOOKLINE_FIRE(vm::field_access, "A.x", address, "A.f");
  HOOKLINE_FIRE(vm::field_modification, "A.x", address, "A.f", 5);
  HOOKLINE_SCOPE(vm::method, "A.f");
  HOOKLINE_FIRE(vm::native_method_bind, "A.g", address);
  HOOKLINE_FIRE(vm::compiled_method_load, "A.f", address, 64);
  HOOKLINE_FIRE(vm::compiled_method_unload, "A.f", address);
  HOOKLINE_FIRE(vm::dynamic_code_generated, "stub", address, 16);
  HOOKLINE_FIRE(vm::data_dump_request);
  HOOKLINE_SCOPE(vm::monitor_wait, address, 0);
  HOOKLINE_SCOPE(vm::monitor_contended, address);
  HOOKLINE_FIRE(vm::resource_exhausted, "heap", "full");
  HOOKLINE_SCOPE(vm::gc, "young");
  HOOKLINE_FIRE(vm::object_free, address, 8);
  HOOKLINE_FIRE(vm::object_alloc, "A", address, 8);
}

std::set<std::string> heard_of_all() {
  const Recorder recorder{"vm"};
  fire_all_31();
  HOOKLINE_FIRE(vm::class_unload, "A");
  { HOOKLINE_SCOPE(vm::gc_pause); }
  std::set<std::string> paths;
  for (const RecordedEvent& event : recorder.events()) paths.insert(event.path);
  return paths;
}

TEST_F(Vm, ThereAre31KindsAndAProgramThatSetsNoPhaseIsLive) {
  const Recorder recorder{"vm"};
  fire_all_31();
  uint64_t bits = 0;
  for (const RecordedEvent& event : recorder.events())
    bits |= hookline_interest_bit(hookline_find_path(event.path.c_str()));
  EXPECT_EQ(recorder.events().size(), 31);
  EXPECT_EQ(std::popcount(bits), 31);
  EXPECT_EQ(hookline_get_phase(), HOOKLINE_PHASE_LIVE);
}

TEST_F(Vm, EachPhaseDeliversItsOwnEventsAndPhasesOnlyGoForward) {
  std::set<std::string> expected;
  hookline_set_phase(HOOKLINE_PHASE_ON_LOAD);
  EXPECT_EQ(heard_of_all(), expected);
  hookline_set_phase(HOOKLINE_PHASE_PRIMORDIAL);
  expected = {"vm::class_file_load", "vm::start", "vm::native_method_bind",
              "vm::dynamic_code_generated"};
  EXPECT_EQ(heard_of_all(), expected);
  hookline_set_phase(HOOKLINE_PHASE_START);
  expected.insert({"vm::init", "vm::thread::begin", "vm::class_load", "vm::class_prepare"});
  EXPECT_EQ(heard_of_all(), expected);
  hookline_set_phase(HOOKLINE_PHASE_LIVE);
  EXPECT_EQ(heard_of_all().size(), 34);
  hookline_set_phase(HOOKLINE_PHASE_DEAD);
  EXPECT_EQ(hookline_set_phase(HOOKLINE_PHASE_LIVE), HOOKLINE_ERROR_ILLEGAL_ARGUMENT);
  EXPECT_EQ(heard_of_all().size(), 0);
  const auto own = listen<tick>(note('a'));
  EXPECT_EQ(order_of_tick(), "a");
}

TEST_F(Vm, AStackSwitchIsHeardFromTheStartPhaseAndHasItsOwnInterestBit) {
  std::vector<uintptr_t> ids;
  const auto binding =
      listen<vm::switch_stack>([&](const vm::switch_stack& event) { ids.push_back(event.id); });
  EXPECT_EQ(std::popcount(hookline_interest()), 1);
  EXPECT_EQ(hookline_interest(), hookline_interest_bit(find<vm::switch_stack>()));
  EXPECT_FALSE(hookline_wants_code_events());
  for (const hookline_phase phase : {HOOKLINE_PHASE_PRIMORDIAL, HOOKLINE_PHASE_START,
                                     HOOKLINE_PHASE_LIVE, HOOKLINE_PHASE_DEAD}) {
    hookline_set_phase(phase);
    HOOKLINE_SWITCH_STACK(phase);
  }
  EXPECT_THAT(ids, ElementsAre(HOOKLINE_PHASE_START, HOOKLINE_PHASE_LIVE));
}

TEST_F(Vm, AThreadThatBeganBeforeTheLivePhaseIsHeardToEnd) {
  const auto binding = listen<vm::thread::end>(note('e'));
  hookline_set_phase(HOOKLINE_PHASE_START);
  {
    HOOKLINE_SCOPE(vm::thread, "main");
    hookline_set_phase(HOOKLINE_PHASE_LIVE);
  }
  EXPECT_EQ(order, "e");
}

TEST_F(Vm, AnEventIsEnabledForAllThreadsOrForChosenOnesIndependently) {
  const Agent agent{"debugger"};
  auto binding = agent.prepare<tick>(note('a'));
  const auto here_and_elsewhere = [this] {
    std::string heard = order_of_tick() + '|';
    std::jthread{[&] { heard += order_of_tick(); }}.join();
    return heard;
  };
  EXPECT_EQ(here_and_elsewhere(), "|");
  binding.enable(current_thread());
  EXPECT_EQ(here_and_elsewhere(), "a|");
  binding.enable();
  EXPECT_EQ(here_and_elsewhere(), "a|a");
  binding.disable();
  EXPECT_EQ(here_and_elsewhere(), "a|");
  binding.enable();
  binding.disable(current_thread());
  EXPECT_EQ(here_and_elsewhere(), "a|a");
}

TEST_F(Vm, AThreadsSettingsEndWithTheThread) {
  auto binding = Agent::first().prepare<vm::single_step>(note('a'));
  hookline_thread thread = 0;
  std::jthread{[&] {
    binding.enable(thread = current_thread());
    EXPECT_TRUE(hookline_wants_code_events());
  }}.join();
  EXPECT_FALSE(HOOKLINE_ENABLED(vm::single_step) || hookline_wants_code_events());
  EXPECT_EQ(binding.enable(thread), HOOKLINE_ERROR_THREAD_NOT_ALIVE);
}

TEST_F(Vm, InterestIsTheUnionOfAllAgentsAndAChangeInCodeEventsIsAnnounced) {
  const Recorder recorder{"registry::code_interest_changed"};
  const auto gc = Agent::first().listen<vm::gc::begin>(note('a'));
  EXPECT_FALSE(hookline_wants_code_events());
  auto calls = listen<vm::method::end>(note('b'));
  auto steps = Agent::last().listen<vm::single_step>(note('c'));
  calls.dispose();
  EXPECT_EQ(hookline_interest(), hookline_interest_bit(find<vm::gc::begin>()) |
                                     hookline_interest_bit(find<vm::single_step>()));
  steps.disable();
  EXPECT_THAT(recorder.events(), ElementsAre(HasField("wanted", true), HasField("wanted", false)));
}

TEST_F(Vm, ExactlyEightEventsAreCodeEvents) {
  std::set<std::string> in_code;
  for (const std::string& path : heard_of_all()) {
    const auto binding = listen(path.c_str(), note('a'));
    if (hookline_wants_code_events()) in_code.insert(path);
  }
  EXPECT_THAT(in_code, ElementsAre("vm::breakpoint", "vm::exception_catch", "vm::field_access",
                                   "vm::field_modification", "vm::frame_pop", "vm::method::begin",
                                   "vm::method::end", "vm::single_step"));
}

using Log = std::vector<std::pair<std::string, hookline_outcome>>;

uint64_t read_into(Log& log) {
  return hookline_read_delivery_log(
      [](const hookline_hook* hook, hookline_outcome outcome, void* into) {
        static_cast<Log*>(into)->emplace_back(hookline_path(hook), outcome);
      },
      &log);
}

TEST_F(Vm, TheDeliveryLogIsOffByDefaultAndChecksThePhaseFirst) {
  const auto binding = listen<vm::class_load>(note('a'));
  hookline_set_phase(HOOKLINE_PHASE_START);
  HOOKLINE_FIRE(vm::class_load, "unlogged");
  hookline_set_delivery_log(true);
  HOOKLINE_FIRE(vm::class_load, "A");
  HOOKLINE_FIRE(vm::init);
  HOOKLINE_FIRE(vm::death);
  Log log;
  EXPECT_EQ(read_into(log), 0);
  EXPECT_THAT(log, ElementsAre(Pair("vm::class_load", HOOKLINE_DELIVERED),
                               Pair("vm::init", HOOKLINE_NO_INTEREST),
                               Pair("vm::death", HOOKLINE_WRONG_PHASE)));
}

TEST_F(Vm, AFullDeliveryLogSaysHowManyItLost) {
  hookline_set_delivery_log(true);
  for (int event = 0; event < HOOKLINE_LOG_CAPACITY + 7; ++event) HOOKLINE_FIRE(vm::init);
  Log log;
  EXPECT_EQ(read_into(log), 7);
  EXPECT_EQ(log.size(), HOOKLINE_LOG_CAPACITY);
}

}  // namespace
