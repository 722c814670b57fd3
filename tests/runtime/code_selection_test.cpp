// Which sections a filter or a position selects, by example and against a brute-force model.
#include <deque>
#include <random>

#include "code_support.h"

namespace {

using namespace hookline;
using code::Filter;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

using Filters = Isolated;
using Nearest = Isolated;

TEST_F(Filters, PassOverAWholeSourceOrRootThatCannotMatch) {
  const Program first{"a\nb\nc", "first"};
  const Program second{"a\nb\nc", "second", "text/other"};
  for (const Program* program : {&first, &second}) {
    program->add("a", statement);
    program->add("b", expression, nullptr, program->add_root("inner", "b"));
    program->add("c", expression, nullptr, program->add_root("builtin", "c", true));
  }
  for (const auto& [filter, count] : std::initializer_list<std::pair<Filter, size_t>>{
           {Filter{}.source({"first"}), 3},
           {Filter{}.mime_type({"*/other"}).root_name({"inner"}), 1},
           {Filter{}.tag_is(statement), 2},
           {Filter{}.internal(true), 2},
           {Filter{}.lines(HOOKLINE_STARTS_IN, {{2, 2}}), 2},
           {Filter{}.tag_is(HOOKLINE_TAG_CALL), 0},
           {Filter{}.source_if([](const auto&) { return false; }), 0}}) {
    const uint64_t before = code_statistics().sections_examined;
    EXPECT_EQ(replayed(filter).size(), count);
    EXPECT_EQ(code_statistics().sections_examined - before, count);
  }
}

TEST_F(Filters, ANameMatchesItselfEvenIfItLooksLikeAGlob) {
  const Program program{"a", "[string \"a\"]"};
  hookline_section* a = program.add("a");
  EXPECT_THAT(replayed(Filter{}.source({"[string \"a\"]"})), ElementsAre(a));
  EXPECT_THAT(replayed(Filter{}.source_if([](const auto&) { return false; })), IsEmpty());
}

std::string nearest_to(uint32_t line, uint32_t column = 0) {
  const auto found = replayed(Filter{}.tag_is(statement), {line, column});
  return found.empty() ? "none" : text_of(found.at(0));
}

TEST_F(Nearest, WithNoColumnIsTheEarliestAndThenTheLongestOnTheLine) {
  const Program program{"if x {\n  y = 1; z\n}"};
  hookline_section* outer = program.add("if x {\n  y = 1; z\n}");
  program.add("z", statement, outer), program.add("y", statement, outer),
      program.add("y = 1", statement, outer);
  program.add(" y = 1; z", expression, outer);
  EXPECT_EQ(nearest_to(2), "y = 1");
}

TEST_F(Nearest, IsExactThenContainingFollowingPrecedingAndParent) {
  const Program program{"while c { one ; two }  ; call(arg)\n"};
  hookline_section* loop = program.add("while c { one ; two }");
  hookline_section* block = program.add("{ one ; two }", 0, loop);
  program.add("one", statement, block), program.add("two", statement, block);
  program.add("arg", expression, program.add("call(arg)"));
  EXPECT_EQ(nearest_to(1, 17), "two");
  EXPECT_EQ(nearest_to(1, 12), "one");
  EXPECT_EQ(nearest_to(1, 15), "two");
  EXPECT_EQ(nearest_to(1, 21), "two");
  EXPECT_EQ(nearest_to(1, 32), "call(arg)");
  EXPECT_EQ(nearest_to(1, 23), "call(arg)");
  EXPECT_EQ(nearest_to(1, 99), "call(arg)");
  EXPECT_EQ(nearest_to(3, 1), "none");
}

TEST_F(Nearest, PrefersAnInnerFunctionAndIsNoneOutsideEveryRoot) {
  const Program program{"# top\nf = fn {\n  body\n\n}\nafter\n# end"};
  hookline_root* inner = program.add_root("f", "fn {\n  body\n\n}");
  program.add("body", statement, nullptr, inner);
  EXPECT_EQ(nearest_to(1), "none");
  EXPECT_EQ(nearest_to(7), "none");
  program.add("f = fn {\n  body\n\n}"), program.add("after");
  EXPECT_EQ(nearest_to(4), "body");
}

TEST_F(Nearest, EachSourceHasOneWinnerAndTheBindingMovesToCloserCode) {
  const Program program{"\n\nnear\nfar"};
  const Program other{"only"};
  hookline_section* far = program.add("far");
  hookline_section* only = other.add("only");
  std::vector<hookline_section*> told;
  const Binding loads =
      code::on_section_loaded({}, [&](const auto& event) { told.push_back(event.section); })
          .nearest(1)
          .attach();
  const Binding breakpoint = code::on_execution({})
                                 .nearest(1)
                                 .enter([&](const auto& event) { order += text_of(event.section); })
                                 .attach();
  run_section(far), run_section(only);
  hookline_section* near = program.add("near");
  run_section(far), run_section(near), run_section(program.add("ar\nf"));
  EXPECT_EQ(order, "faronlynear");
  EXPECT_THAT(told, ElementsAre(near));
}

TEST_F(Nearest, IsNotSoughtAgainForARootThatIsElsewhere) {
  const Program program{"first\nsecond\n"};
  const Binding breakpoint = code::on_execution({}).nearest(2).attach();
  hookline_section* second =
      program.add("econd", statement, nullptr, program.add_root("g", "second\n"));
  const uint64_t before = code_statistics().sections_examined;
  program.add("first", statement, nullptr, program.add_root("f", "first"));
  EXPECT_EQ(code_statistics().sections_examined, before);
  program.add("irst", statement, nullptr, program.add_root("f", "irst\n"));
  EXPECT_TRUE(hookline_code_is_instrumented(second));
  EXPECT_THAT(replayed({}, {2, 1}), ElementsAre(second));
}

// Random programs, and what a filter or a position selects in them, worked out the slow way.
class CodeModel : public Isolated {
 protected:
  struct Function {
    size_t program;
    std::string name;
    hookline_range range;
    bool internal;
    hookline_root* root;
  };
  struct Item {
    hookline_section* section;
    const Function* function;
    const Item* parent;
    hookline_range range;
    hookline_tags tags;

    [[nodiscard]] uint32_t last() const { return std::max(range.start + 1, range.end) - 1; }
    [[nodiscard]] long length() const { return range.end - range.start; }
  };

  uint32_t below(size_t bound) { return static_cast<uint32_t>(random() % bound); }

  hookline_range within(hookline_range outer) {
    const uint32_t start = outer.start + below(outer.end - outer.start + 1);
    return {start, start + below(outer.end - start + 1)};
  }

  void make_programs(size_t count) {
    items.clear(), functions.clear(), programs.clear(), texts.clear();
    for (size_t number = 0; number < count; ++number) {
      std::string& text = texts.emplace_back();
      while (text.size() < 60) text += below(6) == 0 ? '\n' : 'x';
      const Program& program =
          programs.emplace_back(text, ("s" + std::to_string(number % 2)).c_str(),
                                number == 0 ? "a/a" : "b/b", number == 2);
      for (uint32_t left = 1 + below(3); left > 0; --left) {
        Function& function = functions.emplace_back(
            Function{number, std::string(1, static_cast<char>('f' + below(3))), within({0, 60}),
                     below(4) == 0, nullptr});

        hookline_code_add_root(program.source, function.name.c_str(), function.range,
                               function.internal, &function.root);
        function.internal = function.internal || number == 2;
        add_items(function, nullptr, 3);
      }
    }
  }

  void add_items(const Function& function, const Item* parent, int depth) {
    for (uint32_t left = depth == 0 ? 0 : below(3) + (parent == nullptr ? 1 : 0); left > 0;
         --left) {
      Item& item = items.emplace_back(
          Item{nullptr, &function, parent,
               within(parent != nullptr ? parent->range : function.range), below(16)});
      const hookline_section_info info{item.range, item.tags,
                                       parent != nullptr ? parent->section : nullptr, 0};
      hookline_code_add_sections(function.root, &info, 1, &item.section);
      add_items(function, &item, depth - 1);
    }
  }

  [[nodiscard]] hookline_position position_of(size_t program, uint32_t offset) const {
    hookline_position position{1, 1};
    for (const char letter : texts[program].substr(0, offset))
      position = letter == '\n' ? hookline_position{position.line + 1, 1}
                                : hookline_position{position.line, position.column + 1};
    return position;
  }

  using Rule = std::function<bool(const Item&)>;

  Rule add_range_clause(Filter& filter, uint32_t unit) {
    const auto relation = static_cast<hookline_relation>(1 + below(3));
    Filter::Intervals intervals(1 + below(2));
    for (auto& [first, last] : intervals)
      first = 1 + below(unit == 2 ? 60 : 12), last = first + below(unit == 2 ? 20 : 4);
    (filter.*std::array{&Filter::lines, &Filter::columns, &Filter::indices}[unit])(relation,
                                                                                   intervals);
    return [=, this](const Item& item) {
      const auto measure = [&](uint32_t offset) {
        const hookline_position position = position_of(item.function->program, offset);
        return std::array{position.line, position.column, offset}[unit];
      };
      return std::ranges::any_of(intervals, [&](hookline_interval interval) {
        const uint32_t start = measure(item.range.start), end = measure(item.last());
        const uint32_t more_lines = position_of(item.function->program, item.last()).line -
                                    position_of(item.function->program, item.range.start).line;
        if (relation == HOOKLINE_OVERLAPS && unit == 1 && more_lines != 0)
          return more_lines > 1 || start <= interval.last || end >= interval.first;
        if (relation == HOOKLINE_OVERLAPS) return start <= interval.last && end >= interval.first;
        const uint32_t point = relation == HOOKLINE_STARTS_IN ? start : end;
        return interval.first <= point && point <= interval.last;
      });
    };
  }

  Rule add_clause(Filter& filter) {
    const hookline_tags tags = 1 + below(15);
    const bool either = below(2) == 0;
    switch (const uint32_t kind = below(9)) {
      case 3:
        return filter.source({either ? "s0" : "*0", "none"}),
               Rule{[](const Item& item) { return item.function->program % 2 == 0; }};
      case 4:
        return filter.mime_type({"b/*"}),
               Rule{[](const Item& item) { return item.function->program != 0; }};
      case 5:
        return filter.root_name({"f", "h"}),
               Rule{[](const Item& item) { return item.function->name != "g"; }};
      case 6:
        return filter.tag_is(tags), Rule{[=](const Item& item) { return (item.tags & tags) != 0; }};
      case 7:
        return filter.tag_is_not(tags),
               Rule{[=](const Item& item) { return (item.tags & tags) == 0; }};
      case 8:
        return filter.internal(either),
               Rule{[=](const Item& item) { return item.function->internal == either; }};
      default: return add_range_clause(filter, kind);
    }
  }

  // The first of those that `is_better` puts before all others.
  template <typename Better>
  const Item* best(const Rule& qualifies, Better is_better) const {
    const Item* found = nullptr;
    for (const Item& item : items) {
      if (qualifies(item) && (found == nullptr || is_better(item, *found))) found = &item;
    }
    return found;
  }

  const Item* containing_following_or_preceding(const Rule& qualifies, uint32_t offset,
                                                bool later_wins_a_tie) const {
    const auto both = [&](const Rule& more) {
      return [&qualifies, more](const Item& item) { return qualifies(item) && more(item); };
    };
    const Item* found = best(
        both([=](const Item& item) { return item.range.start <= offset && offset <= item.last(); }),
        [=](const Item& a, const Item& b) {
          return a.length() != b.length()         ? a.length() < b.length()
                 : a.range.start != b.range.start ? a.range.start > b.range.start
                                                  : later_wins_a_tie;
        });
    if (found == nullptr)
      found =
          best(both([=](const Item& item) { return item.range.start > offset; }), starts_earlier);
    if (found != nullptr) return found;
    return best(qualifies, [](const Item& a, const Item& b) {
      return std::pair{a.range.end, a.length()} > std::pair{b.range.end, b.length()};
    });
  }

  static bool starts_earlier(const Item& a, const Item& b) {
    return std::pair{a.range.start, -a.length()} < std::pair{b.range.start, -b.length()};
  }

  const Item* model_nearest(uint32_t offset, bool has_column) const {
    const uint32_t line = position_of(0, offset).line;
    const Item* found = best(
        [&](const Item& item) {
          return (item.tags & statement) != 0 &&
                 (has_column ? item.range.start == offset
                             : position_of(0, item.range.start).line == line);
        },
        starts_earlier);
    const Function* inner = nullptr;
    for (const Function& function : functions) {
      const auto rank = [offset](hookline_range range) {
        return std::pair{range.end == offset, range.end - range.start};
      };
      const auto [start, end] = function.range;
      const bool is_inside =
          start <= offset &&
          (offset < end || (offset == end && (start == end || texts[0][end - 1] != '\n')));
      if (is_inside && (inner == nullptr || rank(function.range) <= rank(inner->range)))
        inner = &function;
    }
    if (found != nullptr || inner == nullptr) return found;
    const Item* context = containing_following_or_preceding(
        [&](const Item& item) { return item.function == inner; }, offset, true);
    for (;; context = context->parent) {
      found = containing_following_or_preceding(
          [&](const Item& item) {
            const Item* above = &item;
            while (above != nullptr && above != context) above = above->parent;
            return item.function == inner && above == context && (item.tags & statement) != 0;
          },
          offset, false);
      if (found != nullptr || context == nullptr) return found;
    }
  }

  std::mt19937 random{2024};
  std::deque<Program> programs;
  std::vector<std::string> texts;
  std::deque<Function> functions;
  std::deque<Item> items;
};

TEST_F(CodeModel, AFilterIsAnAndOfOrs) {
  size_t selected = 0;
  for (int round = 0; round < 400; ++round) {
    if (round % 10 == 0) make_programs(3);
    Filter filter;
    std::vector<Rule> rules;
    for (uint32_t left = below(4); left > 0; --left) rules.push_back(add_clause(filter));
    const auto expected = [&] {
      std::vector<hookline_section*> sections;
      for (const Item& item : items) {
        if (std::ranges::all_of(rules, [&item](const Rule& rule) { return rule(item); }))
          sections.push_back(item.section);
      }
      return sections;
    };
    ASSERT_EQ(replayed(filter), expected()) << round;
    selected += expected().size();

    // A binding that stands while code loads and tags grow ends up on the same sections.
    const Binding standing = code::on_execution(filter).attach();
    if (round % 10 == 5) make_programs(3);
    Item& tagged = items[below(items.size())];
    hookline_code_add_tags(tagged.section, tagged.tags |= 1U << below(4));
    std::vector<hookline_section*> instrumented;
    for (const Item& item : items) {
      if (hookline_code_is_instrumented(item.section)) instrumented.push_back(item.section);
    }
    ASSERT_EQ(instrumented, expected()) << round;
  }
  EXPECT_GT(selected, 2'000);
}

TEST_F(CodeModel, TheNearestSectionIsTheModels) {
  std::array<int, 2> outcomes{};
  for (int round = 0; round < 60; ++round) {
    make_programs(1);
    for (uint32_t offset = 0; offset <= 60; ++offset) {
      hookline_position position = position_of(0, offset);
      if (position.column == 1 && below(2) == 0) position.column = 0;
      const Item* expected = model_nearest(offset, position.column != 0);
      const auto found = replayed(Filter{}.tag_is(statement), position);
      ASSERT_EQ(found.empty() ? nullptr : found[0],
                expected != nullptr ? expected->section : nullptr)
          << round << ' ' << offset;
      ++outcomes.at(found.size());
    }
  }
  EXPECT_THAT(outcomes, ::testing::Each(::testing::Gt(500)));
}

}  // namespace
