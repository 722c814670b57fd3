#include "sources/uprobe/movers/syscall_uses.h"

#include <hookline_bpf/mover_abi.h>

#include <cstring>
#include <string>

#include "base/text.h"

namespace hookline {
namespace {

using namespace std::string_view_literals;

constexpr size_t longest_stub = 16;

// 0 if the code is shorter.
std::uint32_t word_at(std::string_view code, size_t at) {
  std::uint32_t word = 0;
  if (at + sizeof word <= code.size()) std::memcpy(&word, &code[at], sizeof word);
  return word;
}

// The low bits of a word as a distance, which may be negative.
std::uint64_t distance_in(std::uint32_t word, unsigned bits) {
  const std::uint64_t sign = std::uint64_t{1} << (bits - 1);
  return ((word & (2 * sign - 1)) ^ sign) - sign;
}

#ifdef __x86_64__
constexpr size_t instruction_step = 1;
constexpr std::string_view landing_pad = "\xf3\x0f\x1e\xfa"sv;  // endbr64

// mov %rdi, %rax; mov %rsi, %rdi; mov %rdx, %rsi; mov %rcx, %rdx
constexpr std::string_view start_of_glibcs_syscall =
    "\x48\x89\xf8\x48\x89\xf7\x48\x89\xd6\x48\x89\xca"sv;

// mov $number, %edi
std::vector<std::string> first_argument_loads(std::uint32_t number) {
  return {std::string{"\xbf"}.append(bytes_of_word(number))};
}

// For an instruction that is an opcode and a distance.
std::uint64_t target_of(std::string_view code, std::uint64_t address, size_t opcode_size) {
  return address + opcode_size + 4 + distance_in(word_at(code, opcode_size), 32);
}
#else
constexpr size_t instruction_step = 4;
constexpr std::string_view landing_pad = "\x5f\x24\x03\xd5"sv;  // bti c

// mov w8, w0; mov x0, x1; mov x1, x2
constexpr std::string_view start_of_glibcs_syscall =
    "\xe8\x03\x00\x2a\xe0\x03\x01\xaa\xe1\x03\x02\xaa"sv;

// mov w0, #number and mov x0, #number
std::vector<std::string> first_argument_loads(std::uint32_t number) {
  return {bytes_of_word(0x5280'0000U | number << 5U), bytes_of_word(0xd280'0000U | number << 5U)};
}
#endif

}  // namespace

SyscallUses::SyscallUses(const Fd& file, const ElfFile& elf)
    : file_{file}, segments_{elf}, slots_{elf.find_slots_of("syscall")} {
  if (const auto defined = elf.find_symbols({"syscall"}); !defined.empty())
    function_ = defined.begin()->second;
}

// Bytes inside another instruction are not taken for a call, since they do not lead to exactly that
// function.
#ifdef __x86_64__
bool SyscallUses::starts_with_call(std::string_view code, std::uint64_t address) const {
  if (code.starts_with("\xff\x15"sv) || code.starts_with("\xff\x25"sv))  // call and jmp by a slot
    return slots_.contains(target_of(code, address, 2));
  return (code.starts_with('\xe8') || code.starts_with('\xe9')) &&
         leads_to_function(target_of(code, address, 1));
}

bool SyscallUses::starts_with_stub(std::string_view code, std::uint64_t address) const {
  // mold first loads an index, and older linkers give the jump a prefix.
  const size_t jump = code.starts_with("\x41\xbb"sv) ? 6 : code.starts_with('\xf2') ? 1 : 0;
  code.remove_prefix(std::min(jump, code.size()));
  return code.starts_with("\xff\x25"sv) && slots_.contains(target_of(code, address + jump, 2));
}
#else
bool SyscallUses::starts_with_call(std::string_view code, std::uint64_t address) const {
  const std::uint32_t branch = word_at(code, 0);
  return (branch & 0x7c00'0000U) == 0x1400'0000U &&  // b or bl
         leads_to_function(address + 4 * distance_in(branch, 26));
}

// adrp x16, PAGE; ldr x17, [x16, #OFFSET]
bool SyscallUses::starts_with_stub(std::string_view code, std::uint64_t address) const {
  const std::uint32_t page = word_at(code, 0);
  const std::uint32_t load = word_at(code, 4);
  const std::uint64_t pages = 4 * distance_in(page >> 5U, 19) + (page >> 29U & 3U);
  return (page & 0x9f00'001fU) == 0x9000'0010U && (load & 0xffc0'03ffU) == 0xf940'0211U &&
         slots_.contains((((address >> 12U) + pages) << 12U) +
                         std::uint64_t{8} * (load >> 10U & 0xfffU));
}
#endif

// A stripped static executable has the function with no symbol for it.
bool SyscallUses::leads_to_function(std::uint64_t address) const {
  if (address == function_) return true;
  const std::optional<std::uint64_t> offset = segments_.offset_of(address);
  if (!offset) return false;
  const std::string bytes = read_at(file_, *offset, longest_stub);
  std::string_view code = bytes;
  if (code.find(start_of_glibcs_syscall) <= landing_pad.size())
    return true;  // or a nop of its size
  if (consume(code, landing_pad)) address += landing_pad.size();
  return starts_with_stub(code, address);
}

std::vector<Uprobe> SyscallUses::find_in(std::string_view code, std::uint64_t offset,
                                         std::uint32_t number) {
  std::vector<Uprobe> calls;
  const std::uint64_t address = segments_.address_of(offset).value_or(0);
  for (const std::string& load : first_argument_loads(number)) {
    for (size_t start = code.find(load); start != std::string_view::npos && loads_left_ != 0;
         start = code.find(load, start + 1)) {
      --loads_left_;
      if ((offset + start) % instruction_step != 0) continue;
      const std::string_view near = code.substr(start, longest);
      for (size_t at = load.size(); at < near.size(); at += instruction_step) {
        if (!starts_with_call(near.substr(at), address + start + at)) continue;
        calls.push_back({offset + start + at, 0, HL_AT_CALL_OF_SYSCALL});
        break;
      }
    }
  }
  return calls;
}

}  // namespace hookline
