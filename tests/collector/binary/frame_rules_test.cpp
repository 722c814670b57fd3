#include "binary/code/frame_rules.h"

#include <gmock/gmock.h>

#include "binary/code/native_stacks.h"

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

TEST(NativeStacks, ASymbolIsDemangledUnlessThatCouldFillTheMemory) {
  EXPECT_EQ(readable_symbol("_ZN4shop4Cart3addEi.cold"), "shop::Cart::add(int)");
  EXPECT_EQ(readable_symbol("_Znonsense"), "_Znonsense");
  std::string doubling = "_Z1f1a1bIS_S_E";
  for (const char last : "123456789ABCDEFGHIJKLMNOPQRSTU"sv)
    doubling += std::string{"S0_IS"} + last + "_S" + last + "_E";
  EXPECT_THAT(readable_symbol(doubling), testing::StartsWith("_Z1f"));
}

}  // namespace
}  // namespace hookline
