#include "machine_code.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "system_call.h"

namespace hookline::lane {
namespace {

// In bytes, and enough for code that was not optimised.
constexpr size_t reach_of_call = 64;
constexpr size_t reach_of_wrapper = 128;

uint32_t word_at(std::string_view code, size_t offset) {
  uint32_t word = 0;
  std::memcpy(&word, code.data() + offset, sizeof word);
  return word;
}

std::string_view part_of(std::string_view code, size_t offset, size_t bytes) {
  return offset < code.size()
             ? std::string_view{code.data() + offset, std::min(bytes, code.size() - offset)}
             : std::string_view{};
}

#ifdef __x86_64__
constexpr size_t instruction_alignment = 1;
constexpr size_t call_bytes = 5;

// `before` is the four bytes that precede a constant, the nearest as the highest.
bool moves_constant(uint32_t before, Place place) {
  constexpr uint32_t eax = 0;
  constexpr uint32_t esi = 6;
  constexpr uint32_t edi = 7;
  const uint32_t last = before >> 24U;
  const bool to_register = (last & 0xf8U) == 0xb8 || (before >> 16U & 0xf8ffU) == 0xc0c7;
  const bool to_stack = (before >> 8U & 0xffffU) == 0x45c7 || (before & 0xffffffU) == 0x2444c7;
  const auto to = [=](uint32_t number) { return to_register && (last & 7U) == number; };
  switch (place) {
    case Place::first_argument: return to(edi);
    case Place::second_argument: return to(esi);
    case Place::system_call: return to(eax) || to(edi) || to_stack;
    case Place::anywhere: return to_register || to_stack;
  }
  return false;
}

bool has_system_call(std::string_view code) { return code.find("\x0f\x05") != nowhere; }

// The offset that an instruction there calls or jumps to, or `nowhere`.
size_t callee_at(std::string_view code, size_t offset) {
  const auto operation = static_cast<uint8_t>(code[offset]);
  if (operation == 0xeb)
    return offset + 2 + static_cast<size_t>(int64_t{static_cast<int8_t>(code[offset + 1])});
  if (operation != 0xe8 && operation != 0xe9) return nowhere;
  const size_t callee =
      offset + call_bytes + static_cast<size_t>(static_cast<int32_t>(word_at(code, offset + 1)));
  const bool is_import =
      part_of(code, callee, 8).find("\xff\x25") != nowhere;  // an entry of the PLT
  return is_import ? nowhere : callee;
}
#else
constexpr size_t instruction_alignment = 4;
constexpr size_t call_bytes = 4;

bool is_register_for(uint32_t number, Place place) {
  switch (place) {
    case Place::first_argument: return number == 0;
    case Place::second_argument: return number == 1;
    case Place::system_call: return number == 8 || number == 0;
    case Place::anywhere: return true;
  }
  return false;
}

bool has_system_call(std::string_view code) {
  return code.find(std::string_view{"\x01\x00\x00\xd4", 4}) != nowhere;  // svc 0
}

size_t callee_at(std::string_view code, size_t offset) {
  const uint32_t instruction = word_at(code, offset);
  if ((instruction & 0x7c000000U) != 0x14000000) return nowhere;  // b or bl
  return offset + static_cast<size_t>(static_cast<int32_t>(instruction << 6U) / 16);
}
#endif

}  // namespace

#ifdef __x86_64__
size_t find_constant(std::string_view code, uint16_t number, Place place, size_t from) noexcept {
  const std::array<char, 4> bytes{static_cast<char>(number), static_cast<char>(number >> 8U)};
  const std::string_view constant{bytes.data(), bytes.size()};
  for (size_t at = code.find(constant, std::max<size_t>(from, 4)); at != nowhere;
       at = code.find(constant, at + 1)) {
    if (moves_constant(word_at(code, at - 4), place)) return at + constant.size();
  }
  return nowhere;
}

// An instruction names the pointer by its distance from the instruction's end.
bool may_copy_pointer(std::string_view code, const uintptr_t& pointer) noexcept {
  const auto distance = static_cast<uint32_t>(address_of(&pointer) - address_of(code.data()) - 4);
  for (size_t at = 2; at + 4 <= code.size(); ++at) {
    if (word_at(code, at) + static_cast<uint32_t>(at) != distance) [[likely]]
      continue;
    const uint32_t operation = word_at(code, at - 2) & 0xffffU;
    const bool is_relative = (operation & 0xc700U) == 0x0500;
    if (is_relative && operation != 0x15ff && operation != 0x25ff) return true;  // call, jmp
  }
  return false;
}
#else
size_t find_constant(std::string_view code, uint16_t number, Place place, size_t from) noexcept {
  const uint32_t move = 0x52800000U | uint32_t{number} << 5U;  // of either width, to any register
  for (size_t at = from; at + 4 <= code.size(); at += 4) {
    const uint32_t instruction = word_at(code, at);
    if ((instruction & 0x7fffffe0U) == move && is_register_for(instruction & 31U, place))
      return at + 4;
  }
  return nowhere;
}

// Even a call loads the pointer into a register.
bool may_copy_pointer(std::string_view /*code*/, const uintptr_t& /*pointer*/) noexcept {
  return true;
}
#endif

bool has_constant_near(std::string_view code, size_t offset, uint16_t number,
                       Place place) noexcept {
  const std::string_view near =
      part_of(code, offset - std::min(offset, reach_of_call), 2 * reach_of_call);
#ifdef __x86_64__
  if (number == 0 && place == Place::second_argument && near.find("\x31\xf6") != nowhere)
    return true;  // xor %esi, %esi
#endif
  return find_constant(near, number, place) != nowhere;
}

bool leads_to_system_call(std::string_view code, size_t offset) noexcept {
  if (has_system_call(part_of(code, offset, reach_of_call))) return true;
  const size_t end = std::min(offset + reach_of_call, code.size());
  for (size_t at = offset; at + call_bytes <= end; at += instruction_alignment) {
    if (has_system_call(part_of(code, callee_at(code, at), reach_of_wrapper))) return true;
  }
  return false;
}

}  // namespace hookline::lane
