#include "binary/argument.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>

#include "base/text.h"

namespace hookline {
namespace {

struct Register {
  __u8 word;
  unsigned size;
  bool high_byte = false;
};

// In the order of the kernel's pt_regs; each row names 8, 4, 2 and 1 bytes, and the high byte.
constexpr std::array<std::array<std::string_view, 5>, 20> x86_registers{{
    {"r15", "r15d", "r15w", "r15b"},
    {"r14", "r14d", "r14w", "r14b"},
    {"r13", "r13d", "r13w", "r13b"},
    {"r12", "r12d", "r12w", "r12b"},
    {"rbp", "ebp", "bp", "bpl"},
    {"rbx", "ebx", "bx", "bl", "bh"},
    {"r11", "r11d", "r11w", "r11b"},
    {"r10", "r10d", "r10w", "r10b"},
    {"r9", "r9d", "r9w", "r9b"},
    {"r8", "r8d", "r8w", "r8b"},
    {"rax", "eax", "ax", "al", "ah"},
    {"rcx", "ecx", "cx", "cl", "ch"},
    {"rdx", "edx", "dx", "dl", "dh"},
    {"rsi", "esi", "si", "sil"},
    {"rdi", "edi", "di", "dil"},
    {},
    {"rip"},
    {},
    {},
    {"rsp", "esp", "sp", "spl"},
}};
constexpr __u8 x86_ip = 16;
constexpr __u8 arm64_sp = 31;

std::optional<Register> x86_register(std::string_view name) {
  name = trim(name);
  if (!consume(name, "%") || name.empty()) return std::nullopt;
  for (size_t word = 0; word < x86_registers.size(); ++word) {
    const auto& names = x86_registers.at(word);
    const auto column = static_cast<unsigned>(std::ranges::find(names, name) - names.begin());
    if (column < names.size())
      return Register{static_cast<__u8>(word), std::max(8U >> column, 1U), column == 4};
  }
  return std::nullopt;
}

std::optional<Register> arm64_register(std::string_view name) {
  name = trim(name);
  if (name == "sp") return Register{arm64_sp, 8};
  const bool wide = consume(name, "x");
  if (!wide && !consume(name, "w")) return std::nullopt;
  const auto number = parse_integer<__u8>(name);
  if (!number || *number >= arm64_sp) return std::nullopt;
  return Register{*number, wide ? 8U : 4U};
}

bool set_constant(hl_argument& location, std::string_view text) {
  const auto value = parse_literal(trim(text));
  location.constant = value.value_or(0);
  return value.has_value();
}

bool set_register(hl_argument& location, const std::optional<Register>& source) {
  if (!source) return false;
  location.place = HL_REGISTER;
  location.base = source->word;
  location.high_byte = source->high_byte ? 1U : 0U;
  return true;
}

// An address needs a whole register.
bool set_address_part(__u8& word, const std::optional<Register>& source) {
  if (!source || source->size != 8) return false;
  word = source->word;
  return true;
}

// `16`, `name`, `name+16` or `16+name`.
bool set_x86_displacement(hl_argument& location, std::string& symbol, std::string_view text) {
  while (!text.empty()) {
    const std::string_view term = text.substr(0, text.find_first_of("+-", 1));
    text.remove_prefix(term.size());
    std::string_view name = term;
    consume(name, "+");
    if (const auto number = parse_literal(term)) {
      location.constant =
          static_cast<__s64>(static_cast<__u64>(location.constant) + static_cast<__u64>(*number));
    } else if (symbol.empty() && !name.empty() &&
               name.find_first_of("-@%:") == std::string_view::npos) {
      symbol = name;
    } else {
      return false;
    }
  }
  return true;
}

bool parse_x86(std::string_view text, hl_argument& location, std::string& symbol) {
  if (consume(text, "$")) return set_constant(location, text);
  const size_t open = text.find('(');
  if (open == std::string_view::npos) return set_register(location, x86_register(text));
  if (!text.ends_with(')') || !set_x86_displacement(location, symbol, text.substr(0, open)))
    return false;

  location.place = HL_MEMORY;
  const std::string_view inside = text.substr(open + 1, text.size() - open - 2);
  const auto parts = split(inside, ',');
  if (parts.empty() || parts.size() > 3 || inside.starts_with(',')) return false;
  if (!set_address_part(location.base, x86_register(parts[0]))) return false;
  if (parts.size() > 1) {
    location.scale = parts.size() == 2 ? __u8{1} : parse_integer<__u8>(trim(parts[2])).value_or(0);
    if (!std::has_single_bit(location.scale) || location.scale > 8) return false;
    if (!set_address_part(location.index, x86_register(parts[1]))) return false;
  }
  // A symbol is found from the site's own address, which is what %rip holds during a probe.
  return symbol.empty() != (location.base == x86_ip);
}

bool parse_arm64(std::string_view text, hl_argument& location) {
  if (text == "xzr" || text == "wzr") return true;
  if (!consume(text, "[")) {
    consume(text, "#");
    return set_constant(location, text) || set_register(location, arm64_register(text));
  }
  if (!text.ends_with(']')) return false;
  location.place = HL_MEMORY;
  const auto parts = split(text.substr(0, text.size() - 1), ',');
  if (parts.empty() || parts.size() > 3 ||
      !set_address_part(location.base, arm64_register(parts[0])))
    return false;
  if (parts.size() == 1) return true;

  std::string_view offset = trim(parts[1]);
  consume(offset, "#");
  if (parts.size() == 2 && set_constant(location, offset)) return true;
  std::string_view shift = parts.size() == 3 ? trim(parts[2]) : "lsl 0";
  if (!consume(shift, "lsl ")) return false;
  consume(shift, "#");
  const auto bits = parse_integer<unsigned>(shift);
  if (!bits || *bits > 3) return false;
  location.scale = static_cast<__u8>(1U << *bits);
  return set_address_part(location.index, arm64_register(offset));
}

Argument parse_argument(std::string_view text, Machine machine) {
  Argument argument{std::string{text}, std::nullopt, {}};
  const size_t at = text.find('@');
  // The oldest notes give no size, and a newer one marks a float with `f`.
  std::string_view size_text = at == std::string_view::npos ? "8" : text.substr(0, at);
  if (size_text.ends_with('f')) size_text.remove_suffix(1);
  hl_argument location{};
  location.is_signed = consume(size_text, "-") ? 1U : 0U;
  const unsigned size = parse_integer<unsigned>(size_text).value_or(0);
  if (!std::has_single_bit(size) || size > 8) return argument;
  location.size = size & 0xfU;

  const std::string_view place = text.substr(at + 1);
  if ((machine == Machine::x86_64 && parse_x86(place, location, argument.symbol)) ||
      (machine == Machine::arm64 && parse_arm64(place, location))) {
    argument.location = location;
  }
  return argument;
}

}  // namespace

std::vector<Argument> parse_arguments(std::string_view text, Machine machine) {
  std::vector<Argument> arguments;
  while (!(text = trim(text)).empty()) {
    size_t end = 0;
    for (bool bracketed = false; end < text.size() && (bracketed || text[end] != ' '); ++end) {
      if (text[end] == '[' || text[end] == '(') bracketed = true;
      if (text[end] == ']' || text[end] == ')') bracketed = false;
    }
    arguments.push_back(parse_argument(text.substr(0, end), machine));
    text.remove_prefix(end);
  }
  return arguments;
}

hl_argument parameter_location(size_t index, Machine machine) {
  constexpr std::array<std::string_view, 6> x86_parameters{"%rdi", "%rsi", "%rdx",
                                                           "%rcx", "%r8",  "%r9"};
  std::string place;
  if (machine == Machine::x86_64) {
    place = index < 6 ? std::string{x86_parameters.at(index)}
                      : fmt::format("{}(%rsp)", 8 * (index - 5));
  } else {
    place = index < 8 ? fmt::format("x{}", index) : fmt::format("[sp, {}]", 8 * (index - 8));
  }
  return parse_argument(place, machine).location.value_or(hl_argument{});
}

}  // namespace hookline
