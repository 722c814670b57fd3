// Sources, sections and their probes.
#include <set>

#include "code_support.h"

namespace {

using namespace hookline;
using code::Filter;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

using Probes = Isolated;
using Sources = Isolated;

TEST_F(Probes, ObserversHearOnceOfEachProbeAndEachTag) {
  std::vector<std::string> heard;
  const Binding observer =
      code::on_probes([&](const auto& event) {
        heard.push_back(text_of(event.section));
      }).tagged([&](const auto& event) {
          heard.push_back(std::to_string(event.tag));
        }).attach();
  const Program program{"a b"};
  hookline_section* a = program.add("a", statement);
  hookline_code_add_tags(a, statement | expression);
  hookline_code_add_tags(a, expression);
  EXPECT_THAT(heard, ElementsAre("a", "2", "8"));
  EXPECT_EQ(code::describe(a).tags, statement | expression);
}

TEST_F(Probes, ClonesShareOneProbeAndItsListenersGetTheirNodeAndFrame) {
  const Program program{"a"};
  hookline_section* a = program.add("a");
  std::vector<std::pair<void*, void*>> heard;
  const auto keep = [&](const code::Event& event) { heard.emplace_back(event.node, event.frame); };
  const Binding instrument = code::on_execution({}).leave(keep).attach();
  const Binding trap = code::on_tag_trap(statement).enter(keep).attach();
  int nodes[2];
  int frame = 0;
  for (int& node : nodes) code::execute(a, &node, &frame, nullptr, [](const auto&) {});
  const std::pair<void*, void*> first{&nodes[0], &frame}, clone{&nodes[1], &frame};
  EXPECT_THAT(heard, ElementsAre(first, first, clone, clone));
}

TEST_F(Probes, RemovingAnInstrumentThatIsNotThereIsAnError) {
  const Program program{"a b"};
  hookline_section* a = program.add("a");
  hookline_section* b = program.add("b");
  const Binding binding = code::on_execution(Filter{}.this_section(a)).enter(note('a')).attach();
  EXPECT_EQ(hookline_code_remove_instrument(b, binding.id()), HOOKLINE_ERROR_ILLEGAL_ARGUMENT);
  EXPECT_THAT(hookline_code_reason(), HasSubstr("no instrument on that probe"));
  run_section(a);
  EXPECT_EQ(hookline_code_remove_instrument(a, binding.id()), HOOKLINE_OK);
  EXPECT_EQ(hookline_code_remove_instrument(a, binding.id()), HOOKLINE_ERROR_ILLEGAL_ARGUMENT);
  run_section(a);
  EXPECT_EQ(order, "a");
}

TEST_F(Probes, ThereIsOneTagTrapAndItFiresFirst) {
  const Program program{"a b"};
  hookline_section* a = program.add("a", statement);
  hookline_section* b = program.add("b", expression);
  const Binding instrument = code::on_execution({}).enter(note('i')).attach();
  Binding trap = code::on_tag_trap(statement).enter(note('T')).attach();
  EXPECT_EQ(code::on_tag_trap(expression).attach().error(), HOOKLINE_ERROR_IN_USE);
  run_section(a), run_section(b);
  hookline_code_add_tags(b, statement);
  run_section(b);
  trap.dispose();
  run_section(a);
  EXPECT_EQ(order, "TiiTii");
  EXPECT_TRUE(code::on_tag_trap(expression).attach());
}

TEST_F(Probes, LeaveCarriesItsValueUnboxed) {
  const Program program{"a"};
  hookline_section* a = program.add("a");
  hookline_result last{};
  const Binding binding =
      code::on_execution({}).leave([&](const auto& event) { last = event.result; }).attach();
  const auto leave_with = [&](auto value, hookline_result_kind kind) {
    EXPECT_EQ(code::execute(a, nullptr, nullptr, nullptr, [value](const auto&) { return value; }),
              value);
    EXPECT_EQ(last.kind, kind);
    return last.value;
  };
  EXPECT_TRUE(leave_with(true, HOOKLINE_RESULT_BOOL).as_bool);
  EXPECT_EQ(leave_with(int8_t{-3}, HOOKLINE_RESULT_BYTE).as_byte, -3);
  EXPECT_EQ(leave_with(short{-300}, HOOKLINE_RESULT_SHORT).as_short, -300);
  EXPECT_EQ(leave_with(-70'000, HOOKLINE_RESULT_INT).as_int, -70'000);
  EXPECT_EQ(leave_with(INT64_MIN, HOOKLINE_RESULT_LONG).as_long, INT64_MIN);
  EXPECT_EQ(leave_with(U'é', HOOKLINE_RESULT_CHAR).as_char, 0xe9);
  EXPECT_EQ(leave_with(1.5F, HOOKLINE_RESULT_FLOAT).as_float, 1.5F);
  EXPECT_EQ(leave_with(0.1, HOOKLINE_RESULT_DOUBLE).as_double, 0.1);
  EXPECT_EQ(leave_with(&program, HOOKLINE_RESULT_OBJECT).as_object, &program);
  run_section(a);
  EXPECT_EQ(last.kind, HOOKLINE_RESULT_VOID);
}

TEST_F(Probes, AnExceptionalLeaveCarriesTheExceptionItself) {
  const Program program{"a"};
  hookline_result last{};
  const Binding binding =
      code::on_execution({}).leave([&](const auto& event) { last = event.result; }).attach();
  const void* caught = nullptr;
  try {
    code::execute(program.add("a"), nullptr, nullptr, nullptr,
                  [](const auto&) { throw std::range_error{"guest"}; });
  } catch (const std::exception& error) {
    caught = &error;
  }
  EXPECT_EQ(std::pair(last.kind, last.value.as_exception),
            std::pair(HOOKLINE_RESULT_EXCEPTION, caught));
}

TEST_F(Probes, AnyChangeOfAChainInvalidates) {
  const Program program{"a b"};
  hookline_section* a = program.add("a", statement);
  hookline_section* b = program.add("b", expression);
  std::set<uint32_t> versions{hookline_code_version(a)};
  const uint32_t of_b = hookline_code_version(b);
  const auto expect_change = [&](bool is_instrumented) {
    EXPECT_THAT(std::exchange(*program.invalidated, {}), ElementsAre(a));
    EXPECT_TRUE(versions.insert(hookline_code_version(a)).second);
    EXPECT_EQ(hookline_code_is_instrumented(a), is_instrumented);
  };
  Binding first = code::on_execution(Filter{}.tag_is(statement)).attach();
  expect_change(true);
  const Binding second = code::on_execution(Filter{}.tag_is_not(expression)).attach();
  expect_change(true);
  first.dispose();
  expect_change(true);
  hookline_code_add_tags(a, expression);
  expect_change(false);
  EXPECT_EQ(hookline_code_version(b), of_b);
}

TEST_F(Probes, LeaveWithoutEnterIsReportedAndDoesNoHarm) {
  const Program program{"a"};
  hookline_section* a = program.add("a");
  hookline_visit visit{};
  EXPECT_EQ(hookline_code_leave(&visit, hookline_void_result()), HOOKLINE_ERROR_ILLEGAL_ARGUMENT);
  for (Binding binding; errors.size() < 3;
       binding = code::on_execution({}).leave(note('l')).attach()) {
    hookline_code_enter(&visit, a, nullptr, nullptr, nullptr);
    EXPECT_EQ(hookline_code_leave(&visit, hookline_void_result()), HOOKLINE_OK);
    ASSERT_EQ(hookline_code_leave(&visit, hookline_void_result()), HOOKLINE_ERROR_ILLEGAL_ARGUMENT);
  }
  EXPECT_EQ(order, "l");
  EXPECT_THAT(errors, ::testing::Each(HasSubstr("had not been entered")));
}

TEST_F(Probes, AnInstrumentThatCameInMidVisitGetsNoLeave) {
  const Program program{"a"};
  hookline_section* a = program.add("a");
  const Binding early = code::on_execution({}).leave(note('e')).attach();
  Binding late;
  code::execute(a, nullptr, nullptr, nullptr,
                [&](const auto&) { late = code::on_execution({}).leave(note('l')).attach(); });
  run_section(a);
  EXPECT_EQ(order, "ele");
}

TEST_F(Sources, BadRangesTagsAndParentsAreRefusedWithTheReason) {
  const Program program{"0123456789"};
  hookline_section* stranger = program.add("1", 0, nullptr, program.add_root("other", "123"));
  for (const auto& [info, reason] :
       std::initializer_list<std::pair<hookline_section_info, const char*>>{
           {{{5, 11}, 0, nullptr, 0}, "outside its source"},
           {{{5, 4}, 0, nullptr, 0}, "reversed"},
           {{{0, 1}, 1024, nullptr, 0}, "tag is unknown"},
           {{{0, 1}, 0, stranger, 0}, "another root"},
           {{{0, 1}, 0, nullptr, 2}, "must come before"}}) {
    const hookline_section_info infos[] = {{{0, 10}, 0, nullptr, 0}, info};
    hookline_section* made[2];
    EXPECT_EQ(hookline_code_add_sections(program.root, infos, 2, made),
              HOOKLINE_ERROR_ILLEGAL_ARGUMENT);
    EXPECT_THAT(hookline_code_reason(), HasSubstr(reason));
  }
  hookline_root* root = nullptr;
  EXPECT_EQ(hookline_code_add_root(program.source, "f", {0, 11}, false, &root),
            HOOKLINE_ERROR_ILLEGAL_ARGUMENT);
  EXPECT_EQ(hookline_code_add_tags(stranger, 1024), HOOKLINE_ERROR_ILLEGAL_ARGUMENT);
  EXPECT_THAT(replayed({}), ElementsAre(stranger));
}

TEST_F(Sources, ThereAreSixtyFourTagsAndANameIsOne) {
  hookline_tags tag = 0;
  EXPECT_EQ(hookline_code_find_tag("loop", &tag), HOOKLINE_ERROR_ILLEGAL_ARGUMENT);
  EXPECT_EQ(hookline_code_declare_tag("statement", &tag), HOOKLINE_OK);
  EXPECT_EQ(tag, statement);
  for (int number = 4; number < 64; ++number)
    hookline_code_declare_tag(std::to_string(number).c_str(), &tag);
  EXPECT_EQ(code::describe(Program{"a"}.add("a", tag)).tags, uint64_t{1} << 63U);
  EXPECT_EQ(hookline_code_declare_tag("loop", &tag), HOOKLINE_ERROR_ILLEGAL_ARGUMENT);
  EXPECT_THAT(hookline_code_reason(), HasSubstr("64 tags"));
}

TEST_F(Sources, LinesAndColumnsAllowForLineEndsTabsAMarkAndWideCharacters) {
  const Program program{
      "\xef\xbb\xbf"
      "first\r\n\tsecond\rdéjà 日本 third😀\n\n" +
      std::string(200, ' ') + "fifth\n"};
  const auto place = [&](std::string_view part) {
    const auto details = code::describe(program.add(part));
    return std::array{details.first.line, details.first.column, details.last.line,
                      details.last.column};
  };
  EXPECT_THAT(place("first"), ElementsAre(1, 1, 1, 5));
  EXPECT_THAT(place("second\rdé"), ElementsAre(2, 2, 3, 2));
  EXPECT_THAT(place("third😀"), ElementsAre(3, 9, 3, 14));
  EXPECT_THAT(place("fifth"), ElementsAre(5, 201, 5, 205));
  hookline_range range{};
  hookline_code_line_range(program.source, 1, &range);
  EXPECT_EQ(std::tuple(range.start, range.end, hookline_code_line_count(program.source)),
            std::tuple(3, 8, 6));
  EXPECT_EQ(hookline_code_line_range(program.source, 7, &range), HOOKLINE_ERROR_ILLEGAL_ARGUMENT);
  EXPECT_EQ(text_of(replayed({}, {3, 9}).at(0)), "third😀");
}

TEST_F(Sources, UnloadingFreesTheProbesAndWhatFactoriesMadeForThem) {
  struct Counted : code::NodeListener {
    std::shared_ptr<int> alive;
  };
  const auto alive = std::make_shared<int>();
  const Binding binding = code::on_execution({})
                              .for_each_node([&](const auto&) {
                                auto made = std::make_unique<Counted>();
                                made->alive = alive;
                                return made;
                              })
                              .attach();
  Program program{"a b"};
  run_section(program.add("a"));
  EXPECT_EQ(std::pair(alive.use_count(), code_statistics().sections), std::pair(2L, 1UL));
  program.unload();
  EXPECT_EQ(std::tuple(alive.use_count(), code_statistics().sections, code_statistics().sources),
            std::tuple(1, 0, 0));
  EXPECT_THAT(replayed({}), IsEmpty());
}

TEST_F(Sources, LoadsAndSelectedSectionsAreHooks) {
  std::vector<std::string> heard;
  const Binding loads =
      listen<code::source_load>([&](const auto& event) { heard.emplace_back(event.name); });
  const Binding begins = listen<code::section::begin>(
      [&](const auto& event) { heard.push_back(event.root + std::to_string(event.line)); });
  const Binding ends = listen<code::section::end>([&](const auto&) { heard.emplace_back("end"); });
  const Program program{"a\nb"};
  const Binding selection =
      code::on_execution(Filter{}.lines(HOOKLINE_STARTS_IN, {{2, 2}})).attach();
  run_section(program.add("a")), run_section(program.add("b"));
  EXPECT_THAT(heard, ElementsAre("main.toy", "main2", "end"));
}

}  // namespace
