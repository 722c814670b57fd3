// A source's text, and the lines and columns in it.
#pragma once

#include <hookline/instrument.h>

#include <optional>
#include <string>
#include <vector>

namespace hookline::impl::code {

class Text {
 public:
  explicit Text(std::string_view bytes);

  [[nodiscard]] const std::string& bytes() const { return bytes_; }
  [[nodiscard]] uint32_t line_count() const { return static_cast<uint32_t>(line_starts_.size()); }
  [[nodiscard]] hookline_range line_range(uint32_t line) const;

  [[nodiscard]] uint32_t line_of(uint32_t offset) const;

  // Of the character that the byte belongs to.
  [[nodiscard]] hookline_position position_of(uint32_t offset) const;

  // A column past the line's end stands for that end. Nothing for a line past the last.
  [[nodiscard]] std::optional<uint32_t> offset_of(hookline_position position) const;

 private:
  [[nodiscard]] uint32_t characters_before(uint32_t offset) const;

  std::string bytes_;
  std::vector<uint32_t> line_starts_;
  std::vector<uint32_t>
      milestones_;  // characters before each stride, so that a long line is no slower
};

// The offset of its last byte, or its start if it is empty.
inline uint32_t last_of(hookline_range range) {
  return range.end > range.start ? range.end - 1 : range.start;
}

}  // namespace hookline::impl::code
