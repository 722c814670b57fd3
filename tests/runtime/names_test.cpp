// Prefixes, groups, libraries, classes and plugins.
#include <dlfcn.h>

#include "support.h"

namespace {

using namespace hookline;
using namespace hookline::testing;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

HOOKLINE_HOOK(heap, allocate);
HOOKLINE_HOOK(heap, reallocate);
HOOKLINE_HOOK(heap, compact);

using Prefixes = Isolated;
using Groups = Isolated;
using Libraries = Isolated;
using Classes = Isolated;
using Plugins = Isolated;

TEST_F(Prefixes, GetEveryHookBelowThemEvenOneLoadedLaterWithFieldsByName) {
  const Recorder recorder{"plugin"};
  const auto not_a_whole_part = listen("plug", note('a'));
  void* plugin = dlopen(PLUGIN_PATH, RTLD_NOW);
  dlclose(plugin);
  EXPECT_THAT(recorder.events(), ElementsAre(Fired("plugin::loaded", HasField("version", 1.5))));
  EXPECT_EQ(order, "");
}

TEST_F(Prefixes, TheShortestRunsFirstWithinAnAgent) {
  const auto longest = listen("test::job::begin", note('3'));
  const auto shortest = listen("test", note('1'));
  const auto middle = listen("test::job", note('2'));
  const auto other_agent = Agent::first().listen("test::job::begin", note('F'));
  { HOOKLINE_SCOPE(job, ""); }
  EXPECT_EQ(order,
            "F123"
            "12");
}

TEST_F(Groups, ThatOverlapDeliverOnceAndRemovingOneLeavesTheOther) {
  define_group("growth", {"heap::allocate", "heap::reallocate"});
  define_group("administration", {"heap::compact"});
  define_group("memory", {"growth", "administration"});
  auto binding = Agent::first().listen({"growth", "memory"},
                                       [this](const Event& event) { order += event.path().at(6); });
  const auto fire = [this] {
    order.clear();
    HOOKLINE_FIRE(allocate);
    HOOKLINE_FIRE(reallocate);
    HOOKLINE_FIRE(compact);
    return order;
  };
  EXPECT_EQ(fire(), "arc");
  binding.remove("memory");
  EXPECT_EQ(fire(), "ar");
  EXPECT_EQ(define_group("growth", {}), HOOKLINE_ERROR_IN_USE);
  const Recorder everything;
  HOOKLINE_FIRE(compact);
  EXPECT_THAT(everything.events(), Contains(Fired<compact>()));
}

TEST_F(Groups, EnablingAndDisablingABindingIsIdempotent) {
  auto binding = listen("test", note('a'));
  for (int round = 0; round < 2; ++round) EXPECT_EQ(binding.disable(), HOOKLINE_OK);
  EXPECT_FALSE(HOOKLINE_ENABLED(tick));
  for (int round = 0; round < 3; ++round) EXPECT_EQ(binding.enable(), HOOKLINE_OK);
  EXPECT_EQ(order_of_tick(), "a");
  binding.disable();
  EXPECT_EQ(order_of_tick(), "");
}

TEST_F(Libraries, LoadingOneIsAnEventEachTime) {
  const Recorder recorder{"registry::library_loaded"};
  for (int round = 0; round < 2; ++round) dlclose(dlopen(PLUGIN_PATH, RTLD_NOW));
  void* without_hooks = dlopen(FOREIGN_AGENT_PATH, RTLD_NOW);
  for (int round = 0; round < 2; ++round) hookline_notice_libraries();
  dlclose(without_hooks);
  EXPECT_THAT(recorder.events(),
              ElementsAre(HasField("path", PLUGIN_PATH), HasField("path", PLUGIN_PATH),
                          HasField("path", FOREIGN_AGENT_PATH)));
}

TEST_F(Libraries, TwoThatDisagreeAboutAHookAreReported) {
  hookline_identity other = HOOKLINE_IDENTITY_(tick);
  other.name = "clash";
  hookline_hook* first = hookline_find(&other);
  other.fields[0].type = HOOKLINE_TYPE_DOUBLE;
  EXPECT_NE(hookline_find(&other), first);
  EXPECT_THAT(errors,
              ElementsAre(HasSubstr("two modules declare test::clash with different fields")));
  EXPECT_EQ(hookline_find_path("test::clash"), nullptr);
}

TEST_F(Classes, ABindingWaitsForItsClassAndIsToldOfAMissingMethod) {
  define_group("reads", {"get", "size"});
  std::vector<std::string> heard;
  const auto on_call = [&](const vm::method::begin& call) { heard.emplace_back(call.name.view()); };
  const auto on_missing = [&](const char* name, const char* member) {
    heard.push_back(std::string{name} + " lacks " + member);
  };
  const auto early = Agent::first().listen_to_class<vm::method::begin>("List", {"reads", "sort"},
                                                                       on_call, on_missing);
  EXPECT_FALSE(HOOKLINE_ENABLED(vm::method));

  report_class("Map", {{"get", "Map.get"}});
  report_class("List", {{"get", "List.get"}, {"size", "List.size"}, {"add", "List.add"}});
  const auto late =
      Agent::last().listen_to_class<vm::method::begin>("Map", {}, on_call, on_missing);
  for (const char* name : {"List.get", "List.add", "List.size", "Map.get", "Set.get"}) {
    HOOKLINE_SCOPE(vm::method, intern(name));
  }
  EXPECT_THAT(heard, ElementsAre("List lacks sort", "List.get", "List.size", "Map.get"));
}

TEST_F(Plugins, OneWithItsOwnCopyOfTheLibrarySharesTheRegistryAndCanBeUnloaded) {
  int reply = 0;
  {
    const Agent agent = Agent::load(AGENT_PATH, "7");
    ASSERT_EQ(agent.error(), HOOKLINE_OK);
    EXPECT_TRUE(is_hooked<greeting>());
    HOOKLINE_FIRE(greeting, "", 0, reply);
  }
  EXPECT_EQ(reply, 7);
  EXPECT_FALSE(HOOKLINE_ENABLED(greeting));
  EXPECT_EQ(dlopen(AGENT_PATH, RTLD_NOW | RTLD_NOLOAD), nullptr);
}

TEST_F(Plugins, OneThatCannotBeLoadedGetsAMessageThatNamesTheFile) {
  for (const char* path : {"/no/such/agent.so", FOREIGN_AGENT_PATH, PLUGIN_PATH})
    EXPECT_EQ(Agent::load(path).error(), HOOKLINE_ERROR_INVALID_AGENT);
  EXPECT_EQ(Agent::load(AGENT_PATH, "").error(), HOOKLINE_ERROR_ILLEGAL_ARGUMENT);
  std::erase_if(errors, [](const std::string& error) { return error.starts_with("two modules"); });
  EXPECT_THAT(errors,
              ElementsAre(HasSubstr("/no/such/agent.so"),
                          AllOf(HasSubstr(FOREIGN_AGENT_PATH), HasSubstr("built for ABI 99")),
                          AllOf(HasSubstr(PLUGIN_PATH), HasSubstr("no HOOKLINE_AGENT_PLUGIN")),
                          HasSubstr("refused to start")));
  EXPECT_FALSE(is_hooked<greeting>());
}

TEST_F(Plugins, OneIsNotUnloadedFromInsideAListener) {
  const Agent agent = Agent::load(AGENT_PATH, "1");
  Error error = HOOKLINE_OK;
  const auto binding =
      listen<tick>([&](const tick&) { error = hookline_release_agent(agent.id()); });
  HOOKLINE_FIRE(tick, 0);
  EXPECT_EQ(error, HOOKLINE_ERROR_IN_USE);
}

}  // namespace
