#include "binary/code/frame_rules.h"

#include <gmock/gmock.h>

#include "binary/code/native_stacks.h"
#include "binary/code/readable_symbol.h"

namespace hookline {
namespace {

using namespace std::string_view_literals;
using testing::ElementsAre;

// As gcc writes them for: push %rbp; mov %rsp,%rbp; eight bytes; pop %rbp; ret; and more code.
constexpr FrameProgram with_frame_pointer{
    "\x0c\x07\x08\x90\x01"sv, "\x41\x0e\x10\x86\x02\x43\x0d\x06\x49\x0a\x0c\x07\x08\x41\x0b"sv};

TEST(FrameRules, AFunctionHasItsRecordOnlyBetweenItsPrologueAndItsEpilogue) {
  std::vector<std::uint64_t> without;
  for (std::uint64_t distance = 0; distance < 20; ++distance) {
    const auto rule = run_frame_program(with_frame_pointer, Machine::x86_64, distance);
    if (!rule.value().has_frame_record(Machine::x86_64)) without.push_back(distance);
  }
  EXPECT_THAT(without, ElementsAre(0, 1, 2, 3, 13));
  EXPECT_EQ(run_frame_program(with_frame_pointer, Machine::x86_64, 1),
            (FrameRule{FrameRule::Base::stack_pointer, 16, -16, -8}));
}

// stp x29, x30, [sp, -32]!
TEST(FrameRules, OnArm64ARecordIsThePairOfSavedRegisters) {
  const FrameProgram program{"\x0c\x1f\x00"sv, "\x41\x0e\x20\x9d\x04\x9e\x03"sv, 4};
  EXPECT_EQ(run_frame_program(program, Machine::arm64, 0),
            FrameRule{FrameRule::Base::stack_pointer});
  EXPECT_TRUE(
      run_frame_program(program, Machine::arm64, 4).value().has_frame_record(Machine::arm64));
}

TEST(FrameRules, ADamagedProgramGivesNoRule) {
  for (const std::string_view rules : {"\x0e"sv, "\x0b"sv, "\x3f"sv, "\x0f\x7f"sv})
    EXPECT_FALSE(run_frame_program({with_frame_pointer.common_rules, rules}, Machine::x86_64, 0));
}

TEST(NativeStacks, AStackIsCutAfterTheFirstFunctionWithoutARecord) {
  const std::map<std::uint64_t, NativeFrame> code{
      {1, {"inner", true}}, {2, {"bare", false}}, {3, {"main", false}}};
  const auto name = [&code](std::vector<std::uint64_t> addresses) {
    return name_native_stack({.addresses = std::move(addresses), .is_cut = true},
                             [&code](std::uint64_t address) {
                               return code.contains(address) ? &code.at(address) : nullptr;
                             });
  };
  EXPECT_THAT(name({1, 1, 3, 9}), ElementsAre("inner", "inner", "main"));
  EXPECT_THAT(name({1, 2, 3}), ElementsAre("inner", "bare", cut_stack_frame));
  EXPECT_THAT(name({1, 9, 3}), ElementsAre("inner", cut_stack_frame));
}

// The types a and b<a, a>, and then types that each have the one before as all their arguments.
std::string growing_types(size_t levels, size_t arguments) {
  std::string types = "1a1bIS_S_E";
  for (const char last : "123456789ABCDEFGHIJKLMNOPQRSTU"sv.substr(0, levels)) {
    types += "S0_I";
    for (size_t done = 0; done < arguments; ++done) types += std::string{"S"} + last + '_';
    types += 'E';
  }
  return types;
}

TEST(NativeStacks, ASymbolIsDemangledUnlessThatCouldFillTheMemory) {
  EXPECT_EQ(readable_symbol("_Znonsense"), "_Znonsense");
  EXPECT_EQ(readable_symbol("_Z1f" + growing_types(1, 2)), "f(a, b<a, a>, b<b<a, a>, b<a, a> >)");
  for (const std::string& types : {growing_types(7, 2) + "S8_" + "S8_", growing_types(2, 20)})
    EXPECT_THAT(readable_symbol("_Z1f" + types), testing::StartsWith("f(a, b<a, a>, "));
  EXPECT_THAT(readable_symbol("_Z1f" + growing_types(30, 2)), testing::StartsWith("_Z1f"));
  EXPECT_THAT(readable_symbol("_Z1fDpFv" + growing_types(30, 8) + 'E'),
              testing::StartsWith("_Z1f"));

  // In b<b<a, a>, b<a, a>>, each level takes one reference. These 17 make a megabyte.
  std::string opening;
  std::string closing;
  for (const char inner : "GHIJKLMNOPQRSTUVW"sv) {
    opening += "1bI";
    closing += std::string{"S"} + inner + "_E";
  }
  EXPECT_THAT(readable_symbol("_Z1f" + opening + "1a" + closing), testing::StartsWith("_Z1f"));
}

TEST(NativeStacks, ASymbolLosesOnlyTheSuffixesOfCompilers) {
  for (const auto& [symbol, name] : std::map<std::string, std::string>{
           {"_ZN4shop4Cart3addEi.cold", "shop::Cart::add(int)"},
           {"add.constprop.0.isra.12.part.0.cold.1", "add"},
           {"add.lto_priv.0.llvm.4711", "add"},
           {"_ZN4shop10Cart..Item3addE.llvm.7", "shop::Cart..Item::add"},
           {"main.(*Cart).Add.func1", "main.(*Cart).Add.func1"},
           {"main.init.0", "main.init.0"},
           {"main.part", "main.part"},
           {".cold", ".cold"}})
    EXPECT_EQ(readable_symbol(symbol), name);
}

}  // namespace
}  // namespace hookline
