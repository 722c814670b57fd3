// Colour for the tables. It only wraps text, so without it the text is the same.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hookline {

enum class Ink : std::uint8_t { none = 0, bold = 1, faint = 2, red = 31, green = 32, yellow = 33 };

class Painter {
 public:
  explicit Painter(bool has_colour) : has_colour_{has_colour} {}

  // Each line by itself, so that a pager or grep keeps the colour right.
  [[nodiscard]] std::string operator()(Ink ink, std::string_view lines) const;

 private:
  bool has_colour_;
};

}  // namespace hookline
