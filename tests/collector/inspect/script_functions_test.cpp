#include <fmt/format.h>

#include "adapters/adapter_file.h"
#include "binary/code/recipe.h"
#include "inspect/script/program.h"
#include "inspect/script/recipe_code.h"
#include "support.h"

namespace hookline::bpftrace {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// On one line, without the declarations of its variables.
std::string statements_of(std::span<const hl_step> steps) {
  std::string text;
  for (const std::string& line :
       translate_recipe(steps, {read_register, 0x1000, {"EVENT;"}, "LOSS;"}).lines) {
    if (!line.ends_with("= (uint64)0;")) text += line.substr(line.find_first_not_of(' ')) + ' ';
  }
  return text;
}

TEST(ScriptRecipe, AJumpIsAnIfAndANarrowReadIsWidened) {
  Recipe recipe;
  const Term flag = recipe.read(recipe.in_file(16), 1);
  recipe.skip_if(flag == UINT64_MAX);
  recipe.finish({flag - 8});
  EXPECT_EQ(statements_of(recipe.steps()),
            "$shift = " + read_instruction_pointer() +
                " - 0x1000; $w9 = (uint64)*uptr((uint8 *)($shift + 16)); "
                "if ($w9 == (uint64)0xffffffffffffffff) { return; } $arg0 = $w9 - 8; EVENT; ");
}

TEST(ScriptRecipe, ATableIsATreeOfIfAndElse) {
  Recipe recipe;
  const Term key = recipe.read(64);
  recipe.finish({recipe.look_up(key, {{1, 10}, {2, 20}, {3, 30}, {4, 40}, {5, 50}})});
  EXPECT_THAT(statements_of(recipe.steps()),
              HasSubstr("if ($w9 < 3) { $w10 = 10; if ($w9 != 1) { $w10 = 20; "
                        "if ($w9 != 2) { $w10 = 0; } } } else { $w10 = 30; if ($w9 != 3) { "
                        "$w10 = 40; if ($w9 != 4) { $w10 = 50; if ($w9 != 5) { $w10 = 0; } } } } "
                        "$arg0 = $w10; EVENT; "));
}

TEST(ScriptRecipe, ALoopIsUnrolledAndLosesAHitThatNeedsMoreRounds) {
  Recipe recipe;
  const Term end = recipe.variable(64);
  recipe.repeat_while([&] { return recipe.read(end, 1) != 0; },
                      [&] { recipe.assign(end, end + 1); });
  recipe.finish({end});
  EXPECT_THAT(statements_of(recipe.steps()),
              AllOf(HasSubstr("$again1 = 1; unroll(64) { if ($again1) { $again1 = 0; "),
                    HasSubstr("$again1 = 1; } } } if ($again1) { LOSS; return; } ")));
}

TEST(ScriptRecipe, JumpsThatCrossAreRefused) {
  const auto jump_to = [](std::uint16_t target) {
    return hl_step{1, target, HL_IF_EQUAL, 0, HL_FIRST_FREE_WORD, HL_ZERO_WORD, 0, 0};
  };
  const hl_step add{1, 0, HL_ADD, 0, 0, HL_ZERO_WORD, 0, 0};
  const hl_step stop{HL_IS_EVENT, 0, HL_STOP, 0, 0, HL_ZERO_WORD, 0, 0};
  const std::vector steps{jump_to(3), jump_to(4), add, add, stop};
  EXPECT_THAT(error_of([&] { statements_of(steps); }), HasSubstr("cannot express"));
}

class ScriptFunctions : public testing::Test {
 protected:
  ScriptFunctions() {
    file().machine = this_machine;
    add_function("named-function", "load()", 0x100);
    add_function("named-function", "reload()", 0x200);
  }

  ProbeFile& file() { return subject_.files[0].probes; }
  Placement& placement(std::uint64_t address) { return subject_.placements["/bin/db"][address]; }
  [[nodiscard]] Program program() const { return write_program(subject_, adapters_, {{"db.*"}}); }

 private:
  void add_function(const char* provider, const char* name, std::uint64_t address) {
    file().functions.sites.push_back({.provider = provider,
                                      .name = name,
                                      .arguments = {},
                                      .offset = address,
                                      .place = name,
                                      .address = address});
    placement(address) = {.target = fmt::format("f{:x}", address), .address = address};
  }

  Subject subject_{{{"/bin/db"}}};
  std::vector<Adapter> adapters_{parse_adapter(R"toml(
    runtime = "db"
    files = ["db"]
    [[event]]
    name = "load"
    probe = "load()"
    [[event]]
    name = "load"
    probe = "reload()"
    [[event]]
    name = "load"
    fallback = true
    lacks = "it misses reloads"
    probe = "loaded"
  )toml",
                                               "db.toml")};
};

TEST_F(ScriptFunctions, TheTablesOfAnEventAddToOneMap) {
  EXPECT_THAT(program().omissions, IsEmpty());
  EXPECT_THAT(program().text, AllOf(HasSubstr("uprobe:/bin/db:f100\n"), HasSubstr("db:f200\n"),
                                    HasSubstr("=3 bpftrace -k -p PID hookline.bt PID\n"),
                                    Not(HasSubstr("@db_load_2"))));
}

TEST_F(ScriptFunctions, TheHeaderSaysWhenUnsafeIsNeeded) {
  placement(0x200).needs_unsafe = true;
  EXPECT_THAT(program().text, AllOf(HasSubstr("bpftrace --unsafe -k"), HasSubstr("is needed")));
}

TEST_F(ScriptFunctions, AFallbackReplacesAllTablesIfOneIsOutOfReach) {
  placement(0x200).refusal = "no way";
  file().sites.push_back({"db", "loaded", {}, 0x300});
  EXPECT_THAT(program().omissions, ElementsAre("db.load is incomplete: it misses reloads"));
  EXPECT_THAT(program().text, AllOf(HasSubstr("usdt:/bin/db:db:loaded"), HasSubstr("no way"),
                                    Not(HasSubstr("uprobe"))));
}

TEST_F(ScriptFunctions, WithoutAFallbackTheEventIsIncompleteOrLeftOut) {
  placement(0x200).refusal = "no way";
  EXPECT_THAT(program().omissions, ElementsAre("db.load is incomplete: no way"));
  std::swap(placement(0x100), placement(0x200));
  EXPECT_THAT(error_of([this] { return program(); }), HasSubstr("db.load is left out: no way"));
}

TEST_F(ScriptFunctions, ProbesOnTheSitesOfOneUsdtProbeAreToldApartByTheirAddresses) {
  file().sites = {{"db", "other", {}, 0x100}, {"db", "other", {}, 0x200}};
  EXPECT_THAT(program().text, AllOf(HasSubstr("& 0xfff) == 0x100"), HasSubstr("& 0xfff) == 0x200"),
                                    Not(HasSubstr("uprobe"))));
  file().sites.push_back({"db", "other", {}, 0x1200});
  EXPECT_THAT(program().omissions, ElementsAre(HasSubstr("cannot tell the sites of db:other")));
}

TEST(ScriptHeader, SaysThatAGaugeIsABoundAndLeavesOutAReplacedCollector) {
  std::vector adapters{parse_adapter(R"toml(
    runtime = "vm"
    [[event]]
    name = "gc_pause"
    begin = "stop"
    end = "go"
    [[gauge]]
    name = "heap_after_gc_bytes"
    probe = "go"
    value = "arg0"
    upper_bound = "it counts whole pages"
  )toml",
                                     "vm.toml")};
  constexpr std::array<std::string_view, 1> replaced{"gc_pause"};
  adapters[0].code_reader.replacement = {"marker", replaced, "it has no probes"};
  Subject subject{{{"/bin/vm"}, {"/lib/gc.so"}}, 7};
  subject.files[0].probes.machine = this_machine;
  subject.files[0].probes.sites = {{"vm", "stop", {}},
                                   {"vm", "go", parse_arguments("8@$1", Machine::x86_64)}};
  subject.files[1].probes.functions.replaces = "vm";
  const Program program = write_program(subject, adapters, {});
  EXPECT_THAT(program.text, HasSubstr("is an upper bound: it counts whole pages."));
  EXPECT_THAT(
      program.omissions,
      ElementsAre("gc_pause is left out: the process has loaded /lib/gc.so: it has no probes"));
}

}  // namespace
}  // namespace hookline::bpftrace
