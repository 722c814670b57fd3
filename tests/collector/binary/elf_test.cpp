#include <hookline/hook.h>
#include <sys/mman.h>

#include <random>

#include "binary/probe_file.h"
#include "support.h"

HOOKLINE_SPAN(unit, sample, hot, (std::string_view, text), (int, status, at_end, label));

namespace hookline {
namespace {

using testing::HasSubstr;

// Spells a location out, with registers as their words in pt_regs.
std::string describe(std::string_view text, Machine machine) {
  const Argument argument = parse_arguments(text, machine).at(0);
  if (!argument.location) return "unreadable";
  const hl_argument& at = *argument.location;
  const std::string type = fmt::format("{}{} ", at.is_signed != 0 ? 'i' : 'u', 8 * at.size);
  if (at.place == HL_CONSTANT) return type + std::to_string(at.constant);
  if (at.place == HL_REGISTER)
    return fmt::format("{}r{}{}", type, at.base, at.high_byte != 0 ? ">>8" : "");
  const std::string index = at.scale != 0 ? fmt::format("+r{}*{}", at.index, at.scale) : "";
  return fmt::format("{}[r{}{}{:+}{}]", type, at.base, index, at.constant, argument.symbol);
}

TEST(Argument, X86FormsAreReadOrRefused) {
  const std::pair<const char*, const char*> cases[] = {{"8@%rdi", "u64 r14"},
                                                       {"-4@%r14d", "i32 r1"},
                                                       {"1@%ah", "u8 r10>>8"},
                                                       {"4@$5", "u32 5"},
                                                       {"-4@$-1", "i32 -1"},
                                                       {"8@(%rsp)", "u64 [r19+0]"},
                                                       {"-4@-60(%rbp)", "i32 [r4-60]"},
                                                       {"-4@8(%rax,%rdx,4)", "i32 [r10+r12*4+8]"},
                                                       {"1@(%rax,%rdx)", "u8 [r10+r12*1+0]"},
                                                       {"8@name(%rip)", "u64 [r16+0name]"},
                                                       {"8@16+name(%rip)", "u64 [r16+16name]"},
                                                       {"8f@%rax", "u64 r10"},
                                                       {"8@%xmm0", "unreadable"},
                                                       {"8@%fs:8", "unreadable"},
                                                       {"8@name", "unreadable"},
                                                       {"8@name(,%rax,8)", "unreadable"},
                                                       {"8@16(%rip)", "unreadable"},
                                                       {"8@(%eax)", "unreadable"},
                                                       {"16@%rax", "unreadable"},
                                                       {"8@(%rax,%rdx,3)", "unreadable"},
                                                       {"8@$name", "unreadable"},
                                                       {"8@", "unreadable"}};
  for (const auto& [text, expected] : cases)
    EXPECT_EQ(describe(text, Machine::x86_64), expected) << text;
}

TEST(Argument, Arm64FormsAreReadOrRefused) {
  const std::pair<const char*, const char*> cases[] = {{"8@x0", "u64 r0"},
                                                       {"-4@w30", "i32 r30"},
                                                       {"-4@5", "i32 5"},
                                                       {"8@xzr", "u64 0"},
                                                       {"8@[sp]", "u64 [r31+0]"},
                                                       {"8@[sp, 16]", "u64 [r31+16]"},
                                                       {"8@[x29, #-8]", "u64 [r29-8]"},
                                                       {"8@[x1, x2]", "u64 [r1+r2*1+0]"},
                                                       {"8@[x1, x2, lsl 3]", "u64 [r1+r2*8+0]"},
                                                       {"8@[x1, w2, sxtw]", "unreadable"},
                                                       {"8@[x0, #:lo12:name]", "unreadable"},
                                                       {"8@v0", "unreadable"},
                                                       {"8@x31", "unreadable"}};
  for (const auto& [text, expected] : cases)
    EXPECT_EQ(describe(text, Machine::arm64), expected) << text;
}

TEST(Argument, ASpaceInsideBracketsDoesNotSplit) {
  EXPECT_EQ(parse_arguments("8@[sp, 16] -4@x1  8@[x1, x2]", Machine::arm64).size(), 3);
}

ProbeFile read_bytes(std::string_view bytes) {
  const Fd file{memfd_create("test", MFD_CLOEXEC)};
  write_all(file.get(), bytes);
  return read_probe_file(file, "sample");
}

const std::string& own_executable() {
  HOOKLINE_SCOPE(sample, "");
  static const std::string bytes = read_file("/proc/self/exe", size_t{1} << 30U).value_or("");
  return bytes;
}

TEST(ProbeFile, ASpanHasTwoSitesOneGateAndASchema) {
  const ProbeFile file = read_bytes(own_executable());
  ASSERT_EQ(file.sites.size(), 2);
  EXPECT_EQ(file.sites[0].probe(), "unit:sample_begin");
  EXPECT_EQ(file.sites[0].semaphore_offset, file.sites[1].semaphore_offset);
  EXPECT_FALSE(file.sites[0].on_shared_page);
  ASSERT_EQ(file.hooks.size(), 1);
  EXPECT_EQ(file.hooks[0].flags, HOOKLINE_HOOK_SPAN | HOOKLINE_HOOK_HOT | HOOKLINE_HOOK_HAS_LANE);
  EXPECT_EQ(file.hooks[0].fields.at(1).flags, HOOKLINE_FIELD_AT_END | HOOKLINE_FIELD_LABEL);
}

TEST(ProbeFile, WhatIsNotAWholeElfFileIsRefused) {
  EXPECT_THAT(error_of([] { read_bytes(""); }), HasSubstr("sample is not an ELF file"));
  for (const size_t size : {size_t{4}, size_t{64}, size_t{5000}, own_executable().size() - 1}) {
    EXPECT_THAT(error_of([size] { read_bytes(own_executable().substr(0, size)); }),
                HasSubstr("sample is cut short"));
  }
}

size_t offset_of_first_note_body() {
  // Built in two parts, so that the text to find is not also in this file's own data.
  const std::string names = std::string{"unit"} + '\0' + "sample_begin";
  return own_executable().rfind(names) - 3 * sizeof(std::uint64_t);
}

TEST(ProbeFile, ASiteThatIsNotANopIsNeverProbed) {
  std::string bytes = own_executable();
  bytes[offset_of_first_note_body()] ^= 2;
  const ProbeFile file = read_bytes(bytes);
  EXPECT_EQ(file.sites.size(), 1);
  EXPECT_THAT(file.bad_notes, testing::ElementsAre(HasSubstr("does not point at a nop")));
}

TEST(ProbeFile, DamagedNotesGiveAnErrorOrSitesInsideTheFile) {
  std::mt19937 random{1};
  const size_t notes = offset_of_first_note_body() - 20;
  const Fd file{memfd_create("test", MFD_CLOEXEC)};
  write_all(file.get(), own_executable());
  int noticed = 0;
  for (int round = 0; round < 2000; ++round) {
    const size_t at = round % 4 == 0 ? random() % 800 : notes + random() % 250;
    const auto byte = static_cast<char>(random());
    ASSERT_EQ(pwrite(file.get(), &byte, 1, static_cast<off_t>(at)), 1);
    try {
      const ProbeFile probes = read_probe_file(file, "sample");
      for (const ProbeSite& site : probes.sites) ASSERT_LT(site.offset, own_executable().size());
      noticed += probes.bad_notes.empty() ? 0 : 1;
    } catch (const Error&) {
      ++noticed;
    }
    ASSERT_EQ(pwrite(file.get(), &own_executable()[at], 1, static_cast<off_t>(at)), 1);
  }
  EXPECT_GT(noticed, 200);
}

TEST(Schema, NoPrefixOfASchemaDecodes) {
  using namespace std::string_view_literals;
  const auto schema = "\0\1shop\0order\0\x05\0id\0"sv;
  EXPECT_TRUE(decode_schema(schema));
  for (size_t size = 0; size < schema.size(); ++size)
    EXPECT_FALSE(decode_schema(schema.substr(0, size)));
}

}  // namespace
}  // namespace hookline
