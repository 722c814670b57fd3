// Small string tools, and the two gates through which a target's text passes on its way out.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hookline {

// It ends a label or a field that was too long to keep whole.
inline constexpr std::string_view cut_text_mark = "…";

// Replaces each byte that is not part of valid UTF-8 with U+FFFD.
std::string valid_utf8(std::string_view bytes);

// Java's form has two bytes for a NUL, and three for each half of a surrogate pair. A half that
// stands alone is spelled out, as \ud835. Other bytes stay as they are, valid or not.
std::string from_modified_utf8(std::string_view bytes);

// Half of a surrogate pair that stands alone becomes U+FFFD. The bytes are little-endian.
std::string from_utf16(std::string_view bytes);
std::string from_latin1(std::string_view bytes);

// Valid UTF-8 with controls and direction overrides spelled out, so that it is safe on a terminal.
std::string printable(std::string_view bytes);

// Of valid UTF-8.
size_t count_characters(std::string_view text);

// Keeps both ends of valid UTF-8 that is longer than `limit` characters.
std::string shorten(std::string_view text, size_t limit);

std::vector<std::string_view> split(std::string_view text, char separator);
std::string_view trim(std::string_view text);
std::string_view base_name(std::string_view path);

// Removes `prefix` from the front of `text`, if it is there.
bool consume(std::string_view& text, std::string_view prefix);

// The word that `typed` is most likely a slip for, if one is within two edits.
std::optional<std::string> nearest_word(std::string_view typed,
                                        const std::vector<std::string>& words);

// The value of a `Name:<tab>value` line, or nothing.
std::string_view status_field(std::string_view status, std::string_view name);

bool is_glob(std::string_view pattern);
// Brackets also match themselves, and [...] anything between two, as in the names of Go's generics.
bool glob_matches(const std::string& pattern, const std::string& text);
bool any_glob_matches(const std::vector<std::string>& patterns, const std::string& text);

template <typename Integer>
std::string with_commas(Integer number) {
  std::string digits = std::to_string(number);
  const size_t sign = digits.starts_with('-') ? 1 : 0;
  for (size_t end = digits.size(); end > sign + 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

// With three digits, in binary units: "189 MiB", "1.50 GiB", "12 B".
std::string format_bytes(std::int64_t bytes);

// The whole text must be the number.
template <typename Integer>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  Integer value{};
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, base);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return value;
}

// Decimal or 0x hexadecimal, with an optional sign. Values past 2^63 wrap, as in a register.
std::optional<long> parse_literal(std::string_view text);

}  // namespace hookline
