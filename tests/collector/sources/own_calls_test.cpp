// Which bytes are taken for a mapping call. Each piece of code in quotes is what the GNU assembler
// writes for the instructions in its comment.
#include "sources/uprobe/movers/own_calls.h"

#include <gmock/gmock.h>
#include <hookline_bpf/mover_abi.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "processes/proc.h"

namespace hookline {
namespace {

using namespace std::string_view_literals;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

constexpr std::uint64_t offset_of_code = 0x1000;

// Each call's distance from the start of `code`, and its kind.
std::vector<std::pair<std::uint64_t, std::uint64_t>> own_calls_in(std::string_view code) {
  const std::string padded = std::string(4, '\0').append(code);
  std::vector<std::pair<std::uint64_t, std::uint64_t>> found;
  for (const Uprobe& call : find_mapping_calls_in(padded, offset_of_code - 4))
    found.emplace_back(call.offset - offset_of_code, call.cookie - HL_AT_SYSTEM_CALL);
  return found;
}

__attribute__((noinline, aligned(256))) bool protect_by_syscall(void* page) {
  return syscall(SYS_mprotect, page, 0, PROT_NONE) == 0;
}

__attribute__((noinline, aligned(256))) bool wake_by_syscall(void* word) {
  return syscall(SYS_futex, word, FUTEX_WAKE, 1) == 0;
}

// The cookies of the calls that are found in a function of this very program.
std::vector<std::uint64_t> cookies_in(bool (*function)(void*)) {
  const Fd program = open_regular("/proc/self/exe");
  const auto address = reinterpret_cast<std::uintptr_t>(function);
  std::vector<std::uint64_t> cookies;
  for (const Mapping& mapping : read_mappings(getpid())) {
    if (address < mapping.start || address >= mapping.end) continue;
    for (const Uprobe& call : find_own_mapping_calls(program, ElfFile{program, "the tests"})) {
      if (call.offset - (address - mapping.start + mapping.offset) < 64)
        cookies.push_back(call.cookie);
    }
  }
  return cookies;
}

TEST(OwnCalls, AreFoundAtTheCallsOfSyscallThatMapMemoryAndNoOthers) {
  EXPECT_THAT(cookies_in(protect_by_syscall), ElementsAre(HL_AT_CALL_OF_SYSCALL));
  EXPECT_THAT(cookies_in(wake_by_syscall), IsEmpty());
}

#ifdef __x86_64__
TEST(OwnCalls, AreFoundAtTheLoadOfTheirNumber) {
  // mov %ecx, %r10d; mov $25, %eax; syscall; movq $10, %rax; syscall
  EXPECT_THAT(own_calls_in("\x41\x89\xca\xb8\x19\0\0\0\x0f\x05\x48\xc7\xc0\x0a\0\0\0\x0f\x05"sv),
              ElementsAre(Pair(3, HL_MREMAP), Pair(10, HL_MPROTECT)));
}

TEST(OwnCalls, AreNeverFoundInsideAnotherInstruction) {
  for (const std::string_view code : {
           "\x41\xb8\x09\0\0\0\x0f\x05"sv,          // mov $9, %r8d; syscall
           "\xc7\x45\xb8\x09\0\0\0\x0f\x05"sv,      // movl $9, -0x48(%rbp); syscall
           "\xc7\x44\x24\xb8\x09\0\0\0\x0f\x05"sv,  // movl $9, -0x48(%rsp); syscall
           "\x48\xb8\x09\0\0\0\x0f\x05\0\0"sv,      // movabs $0x50f00000009, %rax
           "\x48\xb9\xb8\x09\0\0\0\x0f\x05\xc3"sv,  // movabs $0xc3050f00000009b8, %rcx
           "\x49\xba\x90\xb8\x09\0\0\0\x0f\x05"sv,  // movabs $0x50f00000009b890, %r10
       })
    EXPECT_THAT(own_calls_in(code), IsEmpty()) << testing::PrintToString(code);
}

TEST(OwnCalls, LeaveOutOtherCallsAndThoseWhoseArgumentsComeLater) {
  // mov $1, %eax; syscall; mov $9, %eax; xor %edi, %edi; syscall
  EXPECT_THAT(own_calls_in("\xb8\x01\0\0\0\x0f\x05\xb8\x09\0\0\0\x31\xff\x0f\x05"sv), IsEmpty());
}
#else
TEST(OwnCalls, AreFoundAtTheLoadOfTheirNumber) {
  // mov x8, #222; svc #0
  EXPECT_THAT(own_calls_in("\xc8\x1b\x80\xd2\x01\0\0\xd4"sv), ElementsAre(Pair(0, HL_MMAP)));
}

TEST(OwnCalls, AreNeverFoundInsideAnotherInstruction) {
  EXPECT_THAT(own_calls_in("\0\0\xc8\x1b\x80\xd2\x01\0\0\xd4\0\0"sv), IsEmpty());
}
#endif

}  // namespace
}  // namespace hookline
