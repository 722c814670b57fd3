// The analysis of machine code, for both processors on either. Each piece of code is what the GNU
// assembler writes for the instructions in its comment.
#include <sys/mman.h>

#include <random>

#include "binary/code/code_file.h"
#include "binary/code/getters.h"
#include "binary/code/spot.h"
#include "support.h"

namespace hookline {
namespace {

using namespace std::string_view_literals;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr Address code_start = 0x1000;

// A library with nothing but that code.
Fd library_with(std::string_view code) {
  const std::string names{"\0.text\0.shstrtab\0"sv};
  Elf64_Ehdr header{
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_DYN,
      .e_version = EV_CURRENT,
      .e_phoff = sizeof(Elf64_Ehdr),
      .e_shoff = sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr),
      .e_ehsize = sizeof(Elf64_Ehdr),
      .e_phentsize = sizeof(Elf64_Phdr),
      .e_phnum = 1,
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = 3,
      .e_shstrndx = 2};
  std::string bytes = bytes_of(header) +
                      bytes_of(Elf64_Phdr{PT_LOAD, PF_R | PF_X, code_start, code_start, code_start,
                                          code.size(), code.size()}) +
                      bytes_of(Elf64_Shdr{}) +
                      bytes_of(Elf64_Shdr{1, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, code_start,
                                          code_start, code.size()});
  bytes +=
      bytes_of(Elf64_Shdr{7, SHT_STRTAB, 0, 0, bytes.size() + sizeof(Elf64_Shdr), names.size()}) +
      names;
  bytes.resize(code_start);
  Fd file{memfd_create("code", MFD_CLOEXEC)};
  EXPECT_TRUE(write_all(file.get(), bytes.append(code)));
  return file;
}

struct Sample {
  Sample(Machine machine, std::string_view bytes)
      : size{bytes.size()}, file{library_with(bytes)}, code{file, elf, machine} {}

  const Function& function() { return code.function_at(code_start, size); }
  [[nodiscard]] Value argument(size_t number) const {
    return MachineState{code.image()}.argument(number);
  }

  size_t size;
  Fd file;
  ElfFile elf{file, "code"};
  CodeFile code;
};

std::string arm64_code(std::initializer_list<std::uint32_t> words) {
  std::string code;
  for (const std::uint32_t word : words) code += bytes_of(word);
  return code;
}

TEST(FunctionCode, LeavesByItsReturnsAndTailCalls) {
  // test %edi,%edi; je 1f; ret; 1: jmp far
  Sample x86{Machine::x86_64, "\x85\xff\x74\x01\xc3\xe9\x00\x10\x00\x00"sv};
  EXPECT_THAT(x86.function().exits(), ElementsAre(code_start + 4, code_start + 5));
  // cbz w0, 1f; ret; 1: b far
  Sample arm64{Machine::arm64, arm64_code({0x34000040, 0xd65f03c0, 0x14000400})};
  EXPECT_THAT(arm64.function().exits(), ElementsAre(code_start + 4, code_start + 8));
}

TEST(FunctionCode, AReturnInsideAnotherInstructionIsNone) {
  // mov $0xc3c3c3c3,%eax; ret
  Sample sample{Machine::x86_64, "\xb8\xc3\xc3\xc3\xc3\xc3"sv};
  EXPECT_THAT(sample.function().exits(), ElementsAre(code_start + 5));
  EXPECT_THAT(error_of([&] { Spot::at(sample.function(), code_start + 2); }),
              HasSubstr("no instruction starts"));
}

TEST(FunctionCode, IsRefusedIfAnyOfItIsInDoubt) {
  const auto why = [](std::string_view code) {
    return error_of([code] {
      Sample sample{Machine::x86_64, code};
      static_cast<void>(sample.function().exits());
      Spot::at_entry(sample.function());
    });
  };
  // je into the mov; mov $1,%eax; ret
  EXPECT_THAT(why("\x74\x01\xb8\x01\x00\x00\x00\xc3"sv), HasSubstr("leads into an instruction"));
  // ret; a byte that is no instruction in 64-bit code
  EXPECT_THAT(why("\xc3\x06"sv), HasSubstr("cannot be decoded"));
  // ret; a mov that is cut short
  EXPECT_THAT(why("\xc3\xb8\x01"sv), HasSubstr("cannot be decoded"));
  // jne far; ret
  EXPECT_THAT(why("\x0f\x85\x00\x10\x00\x00\xc3"sv), HasSubstr("may or may not leave"));
  // jmp *%rax; ret, to which only a table could lead
  EXPECT_THAT(why("\xff\xe0\xc3"sv), HasSubstr("may or may not leave"));
  // 1: dec %edi; jne 1b; ret
  EXPECT_THAT(why("\xff\xcf\x75\xfc\xc3"sv), HasSubstr("a loop leads back"));
  // ud2
  EXPECT_THAT(why("\x0f\x0b"sv), HasSubstr("never returns"));
}

TEST(SpotOfProbe, StandsBeforeACallAndStillHasItsArguments) {
  // push %rbx; lea 0x20(%rbx),%rdi; call far; pop %rbx; ret
  Sample x86{Machine::x86_64, "\x53\x48\x8d\x7b\x20\xe8\x00\x10\x00\x00\x5b\xc3"sv};
  const Spot spot = Spot::at(x86.function(), code_start + 5);
  constexpr RegisterNumber rbx = 5;
  EXPECT_EQ(spot.address(), code_start + 1);
  EXPECT_EQ(spot.argument(0), Value::at_start(rbx).plus(0x20));
  EXPECT_EQ(spot.frame(), MachineState{x86.code.image()}.stack().plus(8));

  // stp x29, x30, [sp, #-32]!; ldr x0, [x19, #8]; bl far; ldp x29, x30, [sp], #32; retaa
  Sample arm64{Machine::arm64,
               arm64_code({0xa9be7bfd, 0xf9400660, 0x94000400, 0xa8c27bfd, 0xd65f0bff})};
  EXPECT_EQ(Spot::at(arm64.function(), code_start + 8).argument(0),
            Value::at_start(19).plus(8).read());
  const Spot end = Spot::at(arm64.function(), arm64.function().exits().at(0));
  EXPECT_EQ(end.address(), code_start + 12);
  EXPECT_EQ(end.frame(), MachineState{arm64.code.image()}.stack().plus(32));
}

TEST(SpotOfProbe, NeverMovesPastAPlaceWherePathsMeet) {
  // je 1f; nop; 1: call far; ret
  Sample sample{Machine::x86_64, "\x74\x01\x90\xe8\x00\x10\x00\x00\xc3"sv};
  EXPECT_THAT(error_of([&] { Spot::at(sample.function(), code_start + 3); }),
              HasSubstr("no probe can stand"));
}

TEST(SpotOfProbe, PassesOverWhatTheKernelCannotProbe) {
  // endbr64; lock incl (%rdi); push %rbp; pop %rbp; ret
  Sample sample{Machine::x86_64, "\xf3\x0f\x1e\xfa\xf0\xff\x07\x55\x5d\xc3"sv};
  const Spot spot = Spot::at_entry(sample.function());
  EXPECT_EQ(spot.address(), code_start + 7);
  EXPECT_EQ(spot.argument(1), sample.argument(1));
}

TEST(Getter, TellsWhereItsFieldIs) {
  // mov 0x10(%rdi),%rax; test %rax,%rax; je 1f; mov 0x7c(%rax),%eax; 1: ret
  Sample x86{Machine::x86_64, "\x48\x8b\x47\x10\x48\x85\xc0\x74\x03\x8b\x40\x7c\xc3"sv};
  EXPECT_EQ(returned_field(x86.code.image(), code_start),
            x86.argument(0).plus(0x10).read().plus(0x7c));
  // ldr x0, [x0, #16]; add x0, x0, #1, lsl #12; ldr w0, [x0, #124]; ret
  Sample arm64{Machine::arm64, arm64_code({0xf9400800, 0x91400400, 0xb9407c00, 0xd65f03c0})};
  EXPECT_EQ(returned_field(arm64.code.image(), code_start),
            arm64.argument(0).plus(0x10).read().plus(0x107c));
  // test %esi,%esi; mov 0x8(%rdi),%rax; cmove 0x10(%rdi),%rax; ret
  Sample two{Machine::x86_64, "\x85\xf6\x48\x8b\x47\x08\x48\x0f\x44\x47\x10\xc3"sv};
  EXPECT_THAT(error_of([&] { returned_field(two.code.image(), code_start); }),
              HasSubstr("does not simply return"));
}

TEST(Getter, GivesUpOnALoopWithoutEnd) {
  // 1: jmp 1b
  Sample sample{Machine::x86_64, "\xeb\xfe"sv};
  EXPECT_EQ(returned_constant(sample.code.image(), code_start), std::nullopt);
}

// The search takes sixteen places at once, and reads the code in pieces.
TEST(Mentions, AreFoundWhereverTheyLie) {
  constexpr Address target = 0x80000;
  constexpr size_t piece_bytes = 256 << 10;
  std::mt19937 dice{15};
  for (size_t round = 0; round < 32; ++round) {
    std::string code(piece_bytes + 40 + round, '\x90');
    const std::vector<size_t> places{1, 16 + dice() % 1000, piece_bytes - 16 + round,
                                     code.size() - 4};
    for (const size_t place : places) {
      const auto distance = static_cast<std::int32_t>(target - (code_start + place + 4));
      code.replace(place - 1, 5, "\xe8\xe9\x85\x3d"[dice() % 4] + bytes_of(distance));
    }
    Sample sample{Machine::x86_64, code};
    std::vector<size_t> found;
    for (const Mention& mention : sample.code.mentions_of({&target, 1}))
      found.push_back(mention.place - code_start);
    EXPECT_EQ(found, places);
  }
}

}  // namespace
}  // namespace hookline
