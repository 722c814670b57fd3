#include "base/text.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <locale>
#include <numeric>
#include <utility>

namespace hookline {
namespace {

struct Character {
  char32_t code;
  size_t size;
};

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80; }

std::optional<Character> decode(std::string_view bytes) {
  const auto first = static_cast<unsigned char>(bytes.front());
  if (first < 0x80) return Character{first, 1};
  if (first < 0xc0 || first >= 0xf8) return std::nullopt;
  const size_t size = 2U + (first >= 0xe0 ? 1U : 0U) + (first >= 0xf0 ? 1U : 0U);
  if (bytes.size() < size) return std::nullopt;
  char32_t code = first & (0x7fU >> size);
  for (const char byte : bytes.substr(1, size - 1)) {
    if (!is_continuation(byte)) return std::nullopt;
    code = code << 6U | (static_cast<unsigned char>(byte) & 0x3fU);
  }
  constexpr std::array<char32_t, 5> smallest_of_size{0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < smallest_of_size.at(size) || code > 0x10ffff || is_surrogate) return std::nullopt;
  return Character{code, size};
}

bool steers_terminal(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x61c || code == 0x200e ||
         code == 0x200f || (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

std::string clean(std::string_view bytes, bool escape_controls) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const auto character = decode(bytes);
    const size_t size = character ? character->size : 1;
    if (!character) {
      text += "\uFFFD";
    } else if (const unsigned code = character->code; escape_controls && steers_terminal(code)) {
      text += code < 0x80 ? fmt::format("\\x{:02x}", code) : fmt::format("\\u{:04x}", code);
    } else {
      text += bytes.substr(0, size);
    }
    bytes.remove_prefix(size);
  }
  return text;
}

// Removes the three bytes of one surrogate from `first` up to first + 0x3ff, if they are next.
std::optional<unsigned> consume_surrogate(std::string_view& bytes, unsigned first) {
  if (bytes.size() < 3 || bytes[0] != '\xed' || !is_continuation(bytes[1]) ||
      !is_continuation(bytes[2]))
    return std::nullopt;
  const unsigned code = 0xd000U | (static_cast<unsigned char>(bytes[1]) & 0x3fU) << 6U |
                        (static_cast<unsigned char>(bytes[2]) & 0x3fU);
  if ((code & ~0x3ffU) != first) return std::nullopt;
  bytes.remove_prefix(3);
  return code;
}

std::string from_code_units(std::u16string_view units) {
  const auto& converter =
      std::use_facet<std::codecvt<char16_t, char8_t, std::mbstate_t>>(std::locale::classic());
  std::u8string text(3 * units.size(), 0);
  char8_t* written = text.data();
  for (const char16_t* next = units.begin(); next != units.end();) {
    std::mbstate_t state{};
    converter.out(state, next, units.end(), next, written, text.data() + text.size(), written);
    if (next == units.end()) break;
    written = std::ranges::copy(std::u8string_view{u8"\uFFFD"}, written).out;
    ++next;
  }
  return {text.data(), written};
}

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t at = 1; at < row.size(); ++at) {
      const size_t by_replacing = std::exchange(diagonal, row[at]) + (letter == to[at - 1] ? 0 : 1);
      row[at] = std::min({by_replacing, row[at] + 1, row[at - 1] + 1});
    }
  }
  return row.back();
}

size_t offset_of_character(std::string_view text, size_t index) {
  for (size_t offset = 0; offset < text.size(); ++offset) {
    if (!is_continuation(text[offset]) && index-- == 0) return offset;
  }
  return text.size();
}

}  // namespace

std::string valid_utf8(std::string_view bytes) { return clean(bytes, false); }

std::string from_modified_utf8(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const auto high = consume_surrogate(bytes, 0xd800);
    const auto low = consume_surrogate(bytes, 0xdc00);
    if (high && low) {
      const unsigned code = 0x10000U + ((*high & 0x3ffU) << 10U | (*low & 0x3ffU));
      text += static_cast<char>(0xf0U | code >> 18U);
      for (const unsigned shift : {12U, 6U, 0U})
        text += static_cast<char>(0x80U | (code >> shift & 0x3fU));
    } else if (high || low) {
      text += fmt::format("\\u{:04x}", high.value_or(low.value_or(0)));
    } else if (consume(bytes, "\xc0\x80")) {
      text += '\0';
    } else {
      text += bytes.front();
      bytes.remove_prefix(1);
    }
  }
  return text;
}

std::string from_utf16(std::string_view bytes) {
  std::u16string units(bytes.size() / sizeof(char16_t), 0);
  std::copy_n(bytes.begin(), units.size() * sizeof(char16_t),
              reinterpret_cast<char*>(units.data()));
  return from_code_units(units);
}

std::string from_latin1(std::string_view bytes) {
  std::u16string units;
  for (const char byte : bytes) units += static_cast<unsigned char>(byte);
  return from_code_units(units);
}

std::string printable(std::string_view bytes) { return clean(bytes, true); }

size_t count_characters(std::string_view text) {
  return text.size() - static_cast<size_t>(std::ranges::count_if(text, is_continuation));
}

std::string shorten(std::string_view text, size_t limit) {
  const size_t length = count_characters(text);
  if (length <= limit) return std::string{text};
  const size_t head = limit / 3;
  return fmt::format("{}…{}", text.substr(0, offset_of_character(text, head)),
                     text.substr(offset_of_character(text, length - (limit - head - 1))));
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    if (end != 0) parts.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(space), text.size()));
  return text.substr(0, text.find_last_not_of(space) + 1);
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::optional<std::string> nearest_word(std::string_view typed,
                                        const std::vector<std::string>& words) {
  size_t least = 3;
  std::optional<std::string> nearest;
  for (const std::string& word : words) {
    if (const size_t edits = edit_distance(typed, word); edits < least) {
      least = edits;
      nearest = word;
    }
  }
  return nearest;
}

std::string_view status_field(std::string_view status, std::string_view name) {
  for (std::string_view line : split(status, '\n')) {
    if (consume(line, name) && consume(line, ":")) return trim(line);
  }
  return {};
}

bool is_glob(std::string_view pattern) {
  return pattern.find_first_of("*?[") != std::string_view::npos;
}

bool glob_matches(const std::string& pattern, const std::string& text) {
  if (fnmatch(pattern.c_str(), text.c_str(), 0) == 0) return true;
  if (pattern.find('[') == std::string::npos || text.find('[') == std::string::npos) return false;
  std::string plain;
  for (std::string_view rest = pattern; !rest.empty();) {
    if (consume(rest, "[...]")) {
      plain += "[[]*]";
    } else if (consume(rest, "[")) {
      plain += "[[]";
    } else {
      plain += rest.front();
      rest.remove_prefix(1);
    }
  }
  return fnmatch(plain.c_str(), text.c_str(), 0) == 0;
}

bool any_glob_matches(const std::vector<std::string>& patterns, const std::string& text) {
  return std::ranges::any_of(
      patterns, [&text](const std::string& pattern) { return glob_matches(pattern, text); });
}

std::string format_bytes(std::int64_t bytes) {
  auto amount = static_cast<double>(bytes);
  std::string_view unit;
  for (const std::string_view larger : {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}) {
    if (std::abs(amount) < 999.5) break;
    amount /= 1024;
    unit = larger;
  }
  if (unit.empty()) return fmt::format("{} B", bytes);
  const double size = std::abs(amount);
  return fmt::format("{:.{}f} {}", amount, size < 9.995 ? 2 : size < 99.95 ? 1 : 0, unit);
}

std::optional<long> parse_literal(std::string_view text) {
  const bool negative = consume(text, "-");
  if (!negative) consume(text, "+");
  const int base = consume(text, "0x") ? 16 : 10;
  const auto magnitude = parse_integer<unsigned long>(text, base);
  if (!magnitude) return std::nullopt;
  return static_cast<long>(negative ? 0 - *magnitude : *magnitude);
}

}  // namespace hookline
