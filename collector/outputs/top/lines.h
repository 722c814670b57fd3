// Styled lines, measured in a terminal's columns. The widths of characters are the C library's, so
// Charset::utf8 needs a UTF-8 locale.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hookline::top {

enum class Charset : std::uint8_t { ascii, utf8 };

enum class Style : std::uint8_t { plain, faint, strong, heading, sorted, chart, warning, alarm };

struct Span {
  std::string text;
  Style style = Style::plain;
};

struct Line {
  std::vector<Span> spans{};
  bool is_selected = false;

  [[nodiscard]] std::string text() const;
};

using Lines = std::vector<Line>;

// Spells out all that could steer a terminal, or whose width terminals disagree on. The functions
// below take only such text.
std::string legible(std::string_view bytes, Charset charset);

size_t width_of(std::string_view text);

// Exactly that wide. Text that is too long keeps both its ends.
std::string fit(std::string_view text, size_t width, bool to_the_left, Charset charset);

// Cuts the end off a line that is too long.
Line clip(Line line, size_t width, Charset charset);

// Breaks at spaces where it can. Later lines are indented.
Lines paragraph(std::string_view text, Style style, size_t width);

// One character for each share. The scale is fixed, so that rows can be compared.
std::string sparkline(std::span<const double> shares, Charset charset);
std::string sparkline_legend(Charset charset);

}  // namespace hookline::top
