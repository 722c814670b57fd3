// What the agents need to write a guest's text safely.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <string>
#include <string_view>

namespace hookline::agents {

// The size of the valid UTF-8 character at the front, or 0.
inline size_t character_size(std::string_view text) {
  const auto byte = [text](size_t at) {
    return at < text.size() ? static_cast<unsigned char>(text[at]) : 0U;
  };
  const unsigned first = byte(0);
  if (first < 0x80) return 1;
  const unsigned lowest = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
  const unsigned highest = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
  if (first < 0xc2 || first > 0xf4 || byte(1) < lowest || byte(1) > highest) return 0;
  const size_t size = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
  for (size_t at = 2; at < size; ++at) {
    if (byte(at) >> 6U != 2) return 0;
  }
  return size;
}

template <typename Number, typename... Format>
void append_number(std::string& line, Number number, Format... format) {
  std::array<char, 32> digits{};
  line.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number, format...).ptr);
}

// The last byte of an ASCII character or of a C1 control is its code.
inline unsigned char code_of(std::string_view character) {
  return static_cast<unsigned char>(
      character[character.size() == 2 && character[0] == '\xc2' ? 1 : 0]);
}

inline bool is_control(unsigned char code) { return code < 0x20 || (code >= 0x7f && code < 0xa0); }

// One line of UTF-8 with no controls. The bytes that would spoil that, and those of `reserved`,
// become \xNN.
inline std::string printable(std::string_view text, std::string_view reserved = {}) {
  std::string shown;
  while (!text.empty()) {
    const size_t size = character_size(text);
    const std::string_view character = text.substr(0, std::max<size_t>(size, 1));
    text.remove_prefix(character.size());
    if (size != 0 && !is_control(code_of(character)) &&
        reserved.find(character) == std::string_view::npos) {
      shown += character;
      continue;
    }
    for (const char byte : character) {
      const unsigned code = static_cast<unsigned char>(byte);
      append_number(shown += code < 0x10 ? "\\x0" : "\\x", code, 16);
    }
  }
  return shown;
}

}  // namespace hookline::agents
