#include "sources/uprobe/stacks/frame_text.h"

#include "base/bytes.h"
#include "base/text.h"

namespace hookline {
namespace {

// By way of UTF-16, in which a number that is no character can stand as half of a pair.
std::string from_utf32(std::string_view bytes) {
  constexpr std::uint32_t first_in_pair = 0x10000;
  constexpr std::uint32_t last_character = 0x10ffff;
  std::string units;
  const auto add = [&units](std::uint32_t unit) {
    units.append({static_cast<char>(unit), static_cast<char>(unit >> 8U)});
  };
  for (size_t at = 0; at + 4 <= bytes.size(); at += 4) {
    const auto character = record_as<std::uint32_t>(bytes.substr(at));
    if (character < first_in_pair || character > last_character) {
      add(character < first_in_pair ? character : 0xfffd);
    } else {
      add(0xd800 + ((character - first_in_pair) >> 10U));
      add(0xdc00 + (character & 0x3ffU));
    }
  }
  return from_utf16(units);
}

}  // namespace

std::string spell_frame_text(const hl_frame_text& text) {
  const std::string_view bytes{text.bytes, std::min<size_t>(text.length, HL_MAX_TEXT)};
  std::string spelled = text.width == 1   ? from_latin1(bytes)
                        : text.width == 2 ? from_utf16(bytes)
                        : text.width == 4 ? from_utf32(bytes)
                                          : valid_utf8(bytes);
  if (text.length > HL_MAX_TEXT) spelled += cut_text_mark;
  return spelled;
}

}  // namespace hookline
