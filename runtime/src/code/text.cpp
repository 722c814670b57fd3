#include "text.h"

#include <algorithm>

namespace hookline::impl::code {
namespace {

constexpr uint32_t stride = 64;

bool begins_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80U; }

}  // namespace

Text::Text(std::string_view bytes)
    : bytes_{bytes}, line_starts_{bytes.starts_with("\xef\xbb\xbf") ? 3U : 0U} {
  uint32_t characters = 0;
  milestones_.reserve(bytes.size() / stride + 1);
  for (uint32_t at = 0; at <= bytes.size(); ++at) {
    if (at % stride == 0) milestones_.push_back(characters);
    if (at == bytes.size()) break;
    characters += begins_character(bytes[at]) ? 1U : 0U;
    if (bytes[at] == '\n' || (bytes[at] == '\r' && bytes_[at + 1] != '\n'))
      line_starts_.push_back(at + 1);
  }
  line_starts_.shrink_to_fit();
}

hookline_range Text::line_range(uint32_t line) const {
  const uint32_t start = line_starts_[line - 1];
  if (line == line_count()) return {start, static_cast<uint32_t>(bytes_.size())};
  const uint32_t end = line_starts_[line] - 1;
  return {start, end > start && bytes_[end] == '\n' && bytes_[end - 1] == '\r' ? end - 1 : end};
}

uint32_t Text::line_of(uint32_t offset) const {
  return static_cast<uint32_t>(
      std::upper_bound(line_starts_.begin() + 1, line_starts_.end(), offset) -
      line_starts_.begin());
}

uint32_t Text::characters_before(uint32_t offset) const {
  const char* const end = bytes_.data() + offset;
  return milestones_[offset / stride] +
         static_cast<uint32_t>(std::count_if(end - offset % stride, end, begins_character));
}

hookline_position Text::position_of(uint32_t offset) const {
  const uint32_t line = line_of(offset);
  const uint32_t start = line_starts_[line - 1];
  if (offset <= start) return {line, 1};
  const uint32_t begun = characters_before(offset) - characters_before(start) +
                         (begins_character(bytes_[offset]) ? 1 : 0);
  return {line, std::max(begun, 1U)};
}

std::optional<uint32_t> Text::offset_of(hookline_position position) const {
  if (position.line > line_count()) return std::nullopt;
  auto [low, high] = line_range(position.line);
  while (low < high) {
    const uint32_t middle = low + (high - low) / 2;
    position_of(middle).column < position.column ? low = middle + 1 : high = middle;
  }
  return low;
}

}  // namespace hookline::impl::code
