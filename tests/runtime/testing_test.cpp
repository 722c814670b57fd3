// The test helpers themselves.
#include <dlfcn.h>
#include <gtest/gtest-spi.h>

#include <thread>

#include "support.h"

namespace {

using namespace hookline;
using namespace hookline::testing;
using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

TEST(Recorder, OwnsItsStringsAndPrintsFieldsByName) {
  const Recorder recorder{"test"};
  int reply = 0;
  HOOKLINE_FIRE(greeting, std::string(40, 'x').substr(0, 20), -3, reply);
  EXPECT_THAT(recorder.events(),
              ElementsAre(Fired<greeting>(HasField("text", std::string(20, 'x')),
                                          HasField("mood", -3), Not(HasField("mood", "-3")))));
  EXPECT_THAT(::testing::PrintToString(recorder.events()),
              HasSubstr(R"(test::greeting{text: "xxxxxxxxxxxxxxxxxxxx", mood: -3, reply: 0})"));
}

TEST(Recorder, ChecksOrderAcrossHooks) {
  const Recorder recorder{"test"};
  {
    HOOKLINE_SCOPE(job, "");
    HOOKLINE_FIRE(tick, 1);
    HOOKLINE_FIRE(tick, 2);
  }
  EXPECT_THAT(recorder.events(),
              InOrder(Fired<job::begin>(), HasField("number", 2), Fired<job::end>()));
  EXPECT_THAT(recorder.events(), Not(InOrder(Fired<job::end>(), Fired<tick>())));
}

TEST(Recorder, WaitsForAnotherThreadOrSaysWhatItGot) {
  const Recorder recorder{"test"};
  const std::jthread later{[] {
    std::this_thread::sleep_for(20ms);
    HOOKLINE_FIRE(tick, 1);
  }};
  EXPECT_TRUE(recorder.wait_for(Fired<tick>()));
  const auto result = recorder.wait_for(HasField("number", 2), 1ms);
  EXPECT_FALSE(result);
  EXPECT_THAT(
      result.message(),
      HasSubstr("has a field number that is equal to 2, and got { test::tick{number: 1} }"));
}

TEST(Recorder, FailsTheTestForEachNameThatNoHookHas) {
  EXPECT_NONFATAL_FAILURE(Recorder{"test::tock"}, "\"test::tock\", but no hook has that path");
  EXPECT_NONFATAL_FAILURE(Recorder{"test_tick"}, "provider::name");
  EXPECT_NONFATAL_FAILURE(Recorder{"tes"}, "\"tes\"");
  EXPECT_NONFATAL_FAILURE(Recorder{"test::tick::end"}, "\"test::tick::end\"");
  EXPECT_NONFATAL_FAILURE((Recorder{"test::tick", "test::jbo"}), "\"test::jbo\"");
  EXPECT_NONFATAL_FAILURE(Recorder{"test::"}, "cannot listen");
}

using RecorderNames = Isolated;

TEST_F(RecorderNames, MayBeAPrefixOrAGroupWithAHookThatNeverFires) {
  define_group("some", {"test::job::end", "optional::hook"});
  define_group("none", {"optional::hook"});
  EXPECT_THAT((Recorder{"test", "test::job", "test::job::end", "some"}.events()), ElementsAre());
  EXPECT_NONFATAL_FAILURE(Recorder{"none"}, "\"none\"");
}

TEST_F(RecorderNames, MayBeThatOfALibraryThatComesAndGoesMeanwhile) {
  const Recorder recorder{"plugin::loaded"};
  dlclose(dlopen(PLUGIN_PATH, RTLD_NOW));
  EXPECT_THAT(recorder.events(), ElementsAre(Fired("plugin::loaded")));
}

TEST(Fixture, RestoresDisabledHooksThePhaseAndTheRest) {
  struct Leaky : RegistryTest {
    void TestBody() override {}
  };
  int kept_calls = 0;
  const auto kept = listen<job::begin>([&](const job::begin&) { ++kept_calls; });
  hookline_agent agent = 0;
  {
    const Leaky test;
    disable<tick>();
    reserve<greeting>();
    hookline_set_phase(HOOKLINE_PHASE_DEAD);
    hookline_set_timing(HOOKLINE_ALL_BINDINGS, 1);
    hookline_set_delivery_log(true);
    hookline_create_agent("leaked", &agent);
    define_group("leaked", {});
    listen("vm", [](const Event&) {}).release();
  }
  const Leaky next_test;
  HOOKLINE_SCOPE(job, "");
  EXPECT_EQ(std::pair(kept_calls, kept.timing().calls), std::pair(1, 0UL));
  EXPECT_TRUE(is_enabled<tick>());
  EXPECT_FALSE(is_reserved<greeting>() || HOOKLINE_ENABLED(vm::init));
  EXPECT_EQ(hookline_get_phase(), HOOKLINE_PHASE_LIVE);
  EXPECT_EQ(hookline_release_agent(agent), HOOKLINE_ERROR_INVALID_AGENT);
  EXPECT_EQ(define_group("leaked", {}), HOOKLINE_OK);
}

}  // namespace
