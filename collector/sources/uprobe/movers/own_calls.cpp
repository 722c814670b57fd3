#include "sources/uprobe/movers/own_calls.h"

#include <hookline_bpf/mover_abi.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <string>

#include "sources/uprobe/movers/syscall_uses.h"

namespace hookline {
namespace {

using namespace std::string_view_literals;

constexpr std::uint64_t code_piece_size = std::uint64_t{256} << 10U;
constexpr std::uint64_t most_code_searched = std::uint64_t{256} << 20U;
constexpr size_t most_own_calls = 64;
constexpr size_t most_system_calls_in_piece = 4096;
constexpr size_t bytes_before_call = 3;

constexpr std::array<std::pair<std::uint32_t, hl_mapping_call>, 4> call_numbers{
    {{SYS_mmap, HL_MMAP},
     {SYS_munmap, HL_MUNMAP},
     {SYS_mremap, HL_MREMAP},
     {SYS_mprotect, HL_MPROTECT}}};

#ifdef __x86_64__
constexpr std::string_view system_call_instruction = "\x0f\x05"sv;

// mov $number, %eax and mov $number, %rax
std::array<std::string, 2> loads_of(std::uint32_t number) {
  return {std::string{"\xb8"}.append(bytes_of_word(number)),
          std::string{"\x48\xc7\xc0"}.append(bytes_of_word(number))};
}

// A breakpoint inside an instruction would corrupt it. An assembler writes the bytes of such a load
// inside another instruction in three ways, and the bytes before them show each.
bool starts_instruction(std::string_view before, std::uint64_t /*offset*/) {
  const auto back = [before](size_t distance) {
    return static_cast<std::uint8_t>(before[before.size() - distance]);
  };
  const auto is_64_bit_constant = [&back](size_t distance) {
    return (back(distance + 1) & 0xfeU) == 0x48 && (back(distance) & 0xf8U) == 0xb8;
  };
  const bool has_prefix = (back(1) & 0xf0U) == 0x40;                   // mov $number, %r8d
  const bool is_store = (back(1) & 0xf8U) == 0x40 || back(2) == 0x44;  // movl $number, -0x48(%rsp)
  return !has_prefix && !is_store && !is_64_bit_constant(1) && !is_64_bit_constant(2);
}
#else
constexpr std::string_view system_call_instruction = "\x01\x00\x00\xd4"sv;

// mov w8, #number and mov x8, #number
std::array<std::string, 2> loads_of(std::uint32_t number) {
  return {bytes_of_word(0x5280'0008U | number << 5U), bytes_of_word(0xd280'0008U | number << 5U)};
}

bool starts_instruction(std::string_view /*before*/, std::uint64_t offset) {
  return offset % system_call_instruction.size() == 0;
}
#endif

}  // namespace

std::vector<Uprobe> find_mapping_calls_in(std::string_view code, std::uint64_t offset) {
  std::vector<Uprobe> calls;
  size_t seen = 0;
  for (size_t at = code.find(system_call_instruction);
       at != std::string_view::npos && ++seen <= most_system_calls_in_piece;
       at = code.find(system_call_instruction, at + 1)) {
    for (const auto& [number, call] : call_numbers) {
      for (const std::string& load : loads_of(number)) {
        if (at < bytes_before_call + load.size() || !code.substr(0, at).ends_with(load)) continue;
        const size_t start = at - load.size();
        if (starts_instruction(code.substr(0, start), offset + start))
          calls.push_back(
              {offset + start, 0, HL_AT_SYSTEM_CALL + static_cast<std::uint64_t>(call)});
      }
    }
  }
  return calls;
}

// Sections tell code from constants, which a segment may mix.
std::vector<Uprobe> find_own_mapping_calls(const Fd& file, const ElfFile& elf) {
  std::vector<Uprobe> calls;
  SyscallUses syscall_uses{file, elf};
  std::uint64_t searched = 0;
  for (const auto& [start, size] : elf.code_sections()) {
    for (std::uint64_t done = 0; done < size && searched < most_code_searched;
         done += code_piece_size) {
      // Pieces overlap, so that no call is cut in two.
      const std::string piece = read_at(
          file, start + done, std::min(size - done, code_piece_size + SyscallUses::longest));
      if (piece.empty()) break;
      searched += piece.size();
      std::vector<Uprobe> found = find_mapping_calls_in(piece, start + done);
      for (const auto& [number, call] : call_numbers)
        std::ranges::copy(syscall_uses.find_in(piece, start + done, number), back_inserter(found));
      for (const Uprobe& call : found) {
        if (calls.size() < most_own_calls &&
            std::ranges::count(calls, call.offset, &Uprobe::offset) == 0)
          calls.push_back(call);
      }
    }
  }
  return calls;
}

}  // namespace hookline
