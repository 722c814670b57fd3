// Bindings on code: their life, their kinds, their order and their errors.
#include <deque>
#include <future>
#include <set>
#include <thread>

#include "code_support.h"

namespace {

using namespace hookline;
using code::Filter;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

using CodeBindings = Isolated;

TEST_F(CodeBindings, AreUnattachedAttachedOrDisposed) {
  const Program program{"a"};
  hookline_section* a = program.add("a");
  Binding binding = code::on_execution({}).enter(note('a')).prepare();
  const hookline_binding id = binding.id();
  run_section(a);
  EXPECT_EQ(hookline_code_binding_state(id), HOOKLINE_UNATTACHED);
  EXPECT_EQ(hookline_code_attach(id), HOOKLINE_OK);
  EXPECT_EQ(hookline_code_attach(id), HOOKLINE_ERROR_IN_USE);
  EXPECT_EQ(hookline_code_binding_state(id), HOOKLINE_ATTACHED);
  run_section(a);
  binding.disable();
  run_section(a);
  binding.dispose();
  EXPECT_EQ(hookline_code_dispose_all(&id, 1), HOOKLINE_OK);
  EXPECT_EQ(hookline_code_binding_state(id), HOOKLINE_DISPOSED);
  EXPECT_EQ(hookline_code_attach(id), HOOKLINE_ERROR_ILLEGAL_ARGUMENT);
  EXPECT_EQ(order, "a");
}

TEST_F(CodeBindings, DisposalWaitsForAnAttachUnderWayAndEndsIt) {
  const Program program{"a b"};
  program.add("a"), program.add("b");
  std::promise<void> replaying;
  std::atomic<int> finished_calls = 0;
  hookline_binding id = 0;
  Binding binding =
      code::on_section_loaded({},
                              [&](const auto&) {
                                replaying.set_value();
                                while (hookline_code_binding_state(id) != HOOKLINE_DISPOSED)
                                  std::this_thread::yield();
                                std::this_thread::sleep_for(std::chrono::milliseconds{20});
                                ++finished_calls;
                              })
          .replay()
          .prepare();
  const std::jthread attacher{hookline_code_attach, id = binding.id()};
  replaying.get_future().wait();
  binding.dispose();
  EXPECT_EQ(finished_calls, 1);
}

TEST_F(CodeBindings, ManyGoInOnePassOrWithTheirAgent) {
  const Program program{"a"};
  hookline_section* a = program.add("a");
  std::vector<Binding> many;
  for (const char name : {'a', 'b', 'c'})
    many.push_back(code::on_execution({}).enter(note(name)).attach());
  {
    const Agent agent{"tool"};
    code::on_execution({}).enter(note('t')).by(agent).attach().release();
    run_section(a);
    code::dispose_all(std::move(many));
    run_section(a);
  }
  EXPECT_EQ(order, "abctt");
  EXPECT_FALSE(hookline_code_is_instrumented(a));
}

TEST_F(CodeBindings, AListenerMayDisposeOfItself) {
  const Program program{"a"};
  hookline_section* a = program.add("a");
  Binding once;
  once = code::on_execution({})
             .enter([&](const auto&) { once.dispose(), order += 'o'; })
             .leave(note('!'))
             .attach();
  const Binding other = code::on_execution({}).enter(note('x')).attach();
  run_section(a), run_section(a);
  EXPECT_EQ(order, "oxx");
}

TEST_F(CodeBindings, OneThatIsEnabledInMidVisitGetsNoLeave) {
  const Program program{"a"};
  hookline_section* a = program.add("a");
  Binding binding = code::on_execution({}).enter(note('e')).leave(note('l')).attach();
  binding.disable();
  code::execute(a, nullptr, nullptr, nullptr, [&](const auto&) { binding.enable(); });
  run_section(a);
  EXPECT_EQ(order, "el");
}

TEST_F(CodeBindings, HearNoMoreOfASourceThatIsUnloaded) {
  Program program{"a b"};
  program.add("a"), program.add("b");
  const Binding binding =
      code::on_section_loaded({}, [&](const auto&) { program.unload(), order += 's'; })
          .replay()
          .attach();
  EXPECT_EQ(order, "s");
}

TEST_F(CodeBindings, TheRuntimeMayWaitInAnInvalidationForAThreadThatAttaches) {
  std::atomic<int> calls = 0;
  hookline_source_info info = HOOKLINE_SOURCE_INFO;
  info.data = &calls;
  info.invalidate = [](hookline_section*, void* data) {
    if (++*static_cast<std::atomic<int>*>(data) == 1)
      std::thread{[] { code::on_execution({}).attach().dispose(); }}.join();
  };
  hookline_source* source = nullptr;
  hookline_root* root = nullptr;
  hookline_section* section = nullptr;
  const hookline_section_info empty{};
  hookline_code_load_source(&info, &source);
  hookline_code_add_root(source, "main", {}, false, &root);
  hookline_code_add_sections(root, &empty, 1, &section);
  code::on_execution({}).attach().dispose();
  EXPECT_EQ(calls, 4);
}

TEST_F(CodeBindings, HearOfSourcesAsTheyLoadAndFirstRun) {
  const Program old{"a", "old"};
  const Program idle{"a", "idle"};
  hookline_code_source_runs(old.source);
  std::vector<std::string> heard;
  const auto keep = [&](const std::string& what) {
    return [&heard, what](const code::Event& event) {
      heard.push_back(what + hookline_code_describe_source(event.source)->name);
    };
  };
  const Binding loads = code::on_source_loaded({}, keep("loaded ")).attach();
  const Binding runs = code::on_source_executed({}, keep("ran ")).replay().attach();
  const Binding instrument = code::on_execution({}).attach();
  const Program fresh{"a", "new"};
  run_section(fresh.add("a"));
  hookline_code_source_runs(fresh.source);
  EXPECT_THAT(heard, ElementsAre("ran old", "loaded new", "ran new"));
}

TEST_F(CodeBindings, ASectionIsLoadedOnceEvenIfATagMakesItMatch) {
  const Program program{"a b"};
  program.add("b");
  const Binding binding =
      code::on_section_loaded(Filter{}.tag_is(statement | expression), note('s')).attach();
  hookline_section* a = program.add("a", 0);
  EXPECT_EQ(order, "");
  hookline_code_add_tags(a, statement);
  hookline_code_add_tags(a, expression);
  EXPECT_EQ(order, "s");
}

TEST_F(CodeBindings, AFactoryMakesOneListenerForEachNode) {
  struct Named : code::NodeListener {
    Named(std::string& order, char name) : order{order}, name{name} {}
    ~Named() override { order += '~'; }
    void enter(const code::Event&) override { order += name; }
    void leave(const code::Event&) override { order += '.'; }
    std::string& order;
    char name;
  };
  const Program program{"a"};
  hookline_section* a = program.add("a");
  char nodes[] = "xy-";
  int made = 0;
  Binding binding = code::on_execution({})
                        .for_each_node([&](const code::Event& event) {
                          const char name = *static_cast<char*>(event.node);
                          return ++made,
                                 name == '-' ? nullptr : std::make_unique<Named>(order, name);
                        })
                        .attach();
  for (const int node : {0, 1, 2, 0, 2}) run_section(a, &nodes[node]);
  hookline_code_forget_node(a, nodes);
  nodes[0] = 'z';
  run_section(a, nodes);
  binding.dispose();
  EXPECT_EQ(std::pair(order, made), std::pair(std::string{"x.y.x.~z.~~"}, 4));
}

TEST_F(CodeBindings, ReplayHasEachItemOnceWhileLoadingGoesOn) {
  constexpr size_t sources_each = 60;
  constexpr size_t sections_each = 8;
  std::array<std::deque<Program>, 2> programs;
  std::mutex mutex;
  std::array<std::multiset<const void*>, 24> heard;
  std::vector<Binding> bindings;
  {
    std::vector<std::jthread> loaders;
    loaders.reserve(programs.size());
    for (auto& own : programs) {
      loaders.emplace_back([&own] {
        while (own.size() < sources_each) {
          const Program& program = own.emplace_back("a");
          for (size_t count = 0; count < sections_each; ++count)
            hookline_code_add_tags(program.add("a", count % 2 * statement), statement);
          hookline_code_source_runs(program.source);
        }
      });
    }
    for (size_t index = 0; index < heard.size(); ++index) {
      const auto keep = [&, index](const code::Event& event) {
        const std::scoped_lock lock{mutex};
        heard.at(index).insert(event.section != nullptr ? static_cast<void*>(event.section)
                                                        : event.source);
      };
      while (code_statistics().sources < index * 4) std::this_thread::yield();
      bindings.push_back((index % 3 == 0 ? code::on_section_loaded(Filter{}.tag_is(statement), keep)
                          : index % 3 == 1 ? code::on_source_loaded({}, keep)
                                           : code::on_source_executed({}, keep))
                             .replay()
                             .attach());
    }
  }
  for (size_t index = 0; index < heard.size(); ++index) {
    const size_t expected = 2 * sources_each * (index % 3 == 0 ? sections_each : 1);
    EXPECT_EQ(std::pair(heard.at(index).size(),
                        std::set(heard.at(index).begin(), heard.at(index).end()).size()),
              std::pair(expected, expected));
  }
}

TEST_F(CodeBindings, ComeAndGoWhileOtherThreadsExecute) {
  const Program program{"a"};
  hookline_section* a = program.add("a");
  std::atomic<long> runs = 0;
  const auto work = [&](const std::stop_token& stop) {
    for (int node = 0; !stop.stop_requested(); ++runs) run_section(a, &node);
  };
  const std::jthread first{work}, second{work};
  for (int round = 0; round < 100; ++round) {
    std::atomic<int> calls = 0;
    Binding binding =
        code::on_execution({})
            .for_each_node([](const auto&) { return std::make_unique<code::NodeListener>(); })
            .leave([&calls](const auto&) { ++calls; })
            .attach();
    while (calls == 0) run_section(a);
    binding.dispose();
    const int at_disposal = calls;
    run_section(a);
    ASSERT_EQ(calls, at_disposal);
  }
}

TEST_F(CodeBindings, AnInputFilterAddsTheIndexAndValueOfEachMatchingDirectChild) {
  const Program program{"f(10, -20, 30)"};
  hookline_section* call = program.add("f(10, -20, 30)", HOOKLINE_TAG_CALL);
  hookline_section* name = program.add("f", 0, call);
  hookline_section* first = program.add("10", expression, call);
  hookline_section* second = program.add("-20", expression, call);
  hookline_section* grandchild = program.add("20", expression, second);
  int node = 0;
  const Binding binding = code::on_execution(Filter{}.tag_is(HOOKLINE_TAG_CALL))
                              .enter(note('('))
                              .leave(note(')'))
                              .inputs(Filter{}.tag_is(expression),
                                      [&](const code::Event& event) {
                                        EXPECT_EQ(std::pair(event.section, event.node),
                                                  std::pair(call, static_cast<void*>(&node)));
                                        order += std::to_string(event.input_index) + ':' +
                                                 text_of(event.input) + '=' +
                                                 std::to_string(event.result.value.as_int) + ' ';
                                      })
                              .attach();
  hookline_section* late = program.add("30", expression, call);
  const auto constant = [](hookline_section* section, const hookline_visit& outer, int value) {
    return code::execute(section, nullptr, nullptr, &outer, [value](const auto&) { return value; });
  };
  code::execute(call, &node, nullptr, nullptr, [&](const hookline_visit& outer) {
    constant(name, outer, 1), constant(first, outer, 10);
    code::execute(second, nullptr, nullptr, &outer,
                  [&](const hookline_visit& inner) { return -constant(grandchild, inner, 20); });
    constant(late, outer, 30);
  });
  EXPECT_EQ(order, "(0:10=10 1:-20=-20 2:30=30 )");
  EXPECT_FALSE(hookline_code_is_instrumented(name) || hookline_code_is_instrumented(grandchild));
}

TEST_F(CodeBindings, EnterRunsInAttachOrderAndLeaveInReverse) {
  const Program program{"a"};
  const Binding made_first =
      code::on_execution({}).enter(note('c')).leave(note('C')).by(Agent::first()).prepare();
  const Binding first = code::on_execution(Filter{}.tag_is(expression))
                            .enter(note('a'))
                            .leave(note('A'))
                            .by(Agent::last())
                            .attach();
  const Binding second = code::on_execution({}).enter(note('b')).leave(note('B')).attach();
  hookline_code_attach(made_first.id());
  hookline_section* a = program.add("a");
  hookline_code_add_tags(a, expression);
  run_section(a);
  EXPECT_EQ(order, "abcCBA");
}

TEST_F(CodeBindings, TheLanguagesErrorReachesTheGuestAfterTheRestOfTheChain) {
  const Program program{"a"};
  const Binding language = code::on_execution({})
                               .enter([](const auto&) { throw std::domain_error{"stop"}; })
                               .of_the_language()
                               .attach();
  const Binding tool = code::on_execution({})
                           .enter(note('e'))
                           .leave([&](const auto& event) {
                             order += event.result.kind == HOOKLINE_RESULT_EXCEPTION ? 'X' : 'l';
                           })
                           .attach();
  EXPECT_THROW(code::execute(program.add("a"), nullptr, nullptr, nullptr, note('!')),
               std::domain_error);
  EXPECT_EQ(std::pair(order, errors.size()), std::pair(std::string{"eX"}, size_t{0}));
}

TEST_F(CodeBindings, AToolsErrorIsLoggedAndTheGuestGoesOn) {
  const Program program{"a"};
  const Binding tool = code::on_execution({})
                           .enter([](const auto&) { throw std::domain_error{"oops"}; })
                           .leave(note('l'))
                           .attach();
  code::execute(program.add("a"), nullptr, nullptr, nullptr, note('g'));
  EXPECT_EQ(order, "gl");
  EXPECT_THAT(errors,
              ElementsAre(::testing::AllOf(HasSubstr("code_binding_test.cpp"), HasSubstr("oops"))));
}

TEST_F(CodeBindings, AFilterThatThrowsDoesNotMatchAndOnlyTheLanguagesReachesTheGuest) {
  const Filter throwing =
      Filter{}.section_if([](const auto&) -> bool { throw std::domain_error{"bad filter"}; });
  const Program program{"a b"};
  const Binding tool = code::on_execution(throwing).attach();
  EXPECT_FALSE(hookline_code_is_instrumented(program.add("a")));
  const Binding language = code::on_section_loaded(throwing, note('!')).of_the_language().attach();
  const Binding later = code::on_section_loaded({}, note('s')).attach();
  EXPECT_THROW(program.add("b"), std::domain_error);
  EXPECT_EQ(order, "s");
  EXPECT_THAT(errors, ElementsAre(HasSubstr("bad filter"), HasSubstr("bad filter")));
}

TEST_F(CodeBindings, AListenerInCFailsByAMessage) {
  const Program program{"a"};
  hookline_code_request request{};
  request.size = sizeof request;
  request.kind = HOOKLINE_ON_EXECUTION;
  request.flags = HOOKLINE_CODE_LANGUAGE;
  request.leave = [](hookline_code_event* event, void* data) {
    event->failure = {"no", data, nullptr, false};
  };
  hookline_binding id = 0;
  hookline_code_make_binding(&request, &id, nullptr, &id);
  hookline_code_attach(id);
  hookline_visit visit;
  EXPECT_EQ(hookline_code_enter(&visit, program.add("a"), nullptr, nullptr, nullptr), HOOKLINE_OK);
  EXPECT_EQ(hookline_code_leave(&visit, hookline_void_result()), HOOKLINE_ERROR_FOR_GUEST);
  hookline_failure failure{};
  EXPECT_EQ(hookline_code_take_failure(&failure), HOOKLINE_OK);
  EXPECT_EQ(failure.payload, &id);
  EXPECT_EQ(hookline_code_take_failure(&failure), HOOKLINE_ERROR_ILLEGAL_ARGUMENT);
}

TEST_F(CodeBindings, AnAllocationHasItsLanguageAndBothSizesBeforeAndAfter) {
  const auto keep = [&](const char* when) {
    return [this, when](const code::Event& event) {
      order += when + std::to_string(event.allocation->old_size) + '>' +
               std::to_string(event.allocation->new_size);
    };
  };
  Binding binding = code::on_allocation()
                        .language("toy")
                        .enter(keep(" before "))
                        .leave(keep(" after "))
                        .prepare();
  EXPECT_FALSE(hookline_code_wants_allocations());
  hookline_code_attach(binding.id());
  for (const char* language : {"toy", "other"}) {
    hookline_code_allocating(language, nullptr, 8, 24);
    hookline_code_allocated(language, &order, 8, 24);
  }
  binding.dispose();
  EXPECT_EQ(order, " before 8>24 after 8>24");
  EXPECT_FALSE(hookline_code_wants_allocations());
}

TEST_F(CodeBindings, AMalformedFilterIsRefusedWithTheReason) {
  const auto reason_for = [](code::Request& request) {
    return request.attach().error() == HOOKLINE_ERROR_ILLEGAL_ARGUMENT ? hookline_code_reason()
                                                                       : "it was accepted";
  };
  for (const auto& [filter, reason] : std::initializer_list<std::pair<Filter, const char*>>{
           {Filter{}.source({}), "no names"},
           {Filter{}.tag_is(0), "no tags"},
           {Filter{}.tag_is_not(1024), "unknown tag"},
           {Filter{}.lines(HOOKLINE_OVERLAPS, {{3, 2}}), "reversed"},
           {Filter{}.columns(HOOKLINE_ENDS_IN, {{0, 2}}), "count from 1"},
           {Filter{}.indices(HOOKLINE_ENDS_IN, {}), "no intervals"},
           {Filter{}.indices({}, {{1, 2}}), "unknown relation"},
           {Filter{}.source_if({}), "no test"}}) {
    EXPECT_THAT(reason_for(code::on_execution(filter).replay()), HasSubstr(reason));
  }
  EXPECT_THAT(reason_for(code::on_source_loaded(Filter{}.tag_is(statement), {}).replay()),
              HasSubstr("about sections"));
  EXPECT_THAT(reason_for(code::on_execution({}).nearest(0, 3)), HasSubstr("no line"));
  EXPECT_THAT(reason_for(code::on_tag_trap(statement).leave(note('l'))), HasSubstr("no `leave`"));
}

}  // namespace
