#include "outputs/top/lines.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cwchar>

#include "base/text.h"

namespace hookline::top {
namespace {

constexpr size_t max_marks = 2;  // combining, on one character

struct Level {
  double from;
  std::string_view block;
  std::string_view ascii;
  std::string_view meaning;
};

constexpr std::array<Level, 9> levels{{{0, "·", "_", "0"},
                                       {1e-12, "▁", ".", "<1"},
                                       {0.01, "▂", ":", "1"},
                                       {0.02, "▃", "-", "2"},
                                       {0.05, "▄", "=", "5"},
                                       {0.10, "▅", "+", "10"},
                                       {0.25, "▆", "*", "25"},
                                       {0.50, "▇", "#", "50"},
                                       {0.75, "█", "@", "75%"}}};

struct Glyph {
  std::string_view bytes;
  char32_t code;

  [[nodiscard]] int width() const { return code < 0x80 ? 1 : wcwidth(static_cast<wchar_t>(code)); }
  [[nodiscard]] size_t columns() const { return static_cast<size_t>(std::max(width(), 0)); }
};

// Of valid UTF-8.
std::vector<Glyph> glyphs_of(std::string_view text) {
  std::vector<Glyph> glyphs;
  glyphs.reserve(text.size());
  while (!text.empty()) {
    const auto first = static_cast<unsigned char>(text.front());
    const size_t size = first < 0x80 ? 1 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    Glyph glyph{text.substr(0, size), size == 1 ? first : first & (0x7fU >> size)};
    for (const char byte : glyph.bytes.substr(1))
      glyph.code = glyph.code << 6U | (static_cast<unsigned char>(byte) & 0x3fU);
    text.remove_prefix(glyph.bytes.size());
    glyphs.push_back(glyph);
  }
  return glyphs;
}

// Joiners, selectors, tags, flags and skin tones merge with their neighbours in some terminals.
bool has_disputed_width(char32_t code) {
  constexpr std::array<std::pair<char32_t, char32_t>, 9> ranges{{{0xad, 0xad},
                                                                 {0x1160, 0x11ff},
                                                                 {0x200b, 0x200d},
                                                                 {0x2060, 0x206f},
                                                                 {0xfe00, 0xfe0f},
                                                                 {0xfeff, 0xfeff},
                                                                 {0x1f1e6, 0x1f1ff},
                                                                 {0x1f3fb, 0x1f3ff},
                                                                 {0xe0000, 0xe0fff}}};
  return std::ranges::any_of(
      ranges, [code](const auto& range) { return range.first <= code && code <= range.second; });
}

std::string spelled_out(char32_t code, Charset charset) {
  if (charset == Charset::ascii && code == U'µ') return "u";
  if (charset == Charset::ascii && code == U'…') return "...";
  const auto number = static_cast<unsigned>(code);
  return number > 0xffff ? fmt::format("\\U{:08x}", number) : fmt::format("\\u{:04x}", number);
}

std::string_view start_of(std::string_view text, size_t width) {
  size_t size = 0;
  for (const Glyph& glyph : glyphs_of(text)) {
    if (glyph.columns() > width) break;
    width -= glyph.columns();
    size += glyph.bytes.size();
  }
  return text.substr(0, size);
}

std::string_view end_of(std::string_view text, size_t width) {
  size_t left = width_of(text);
  for (const Glyph& glyph : glyphs_of(text)) {
    if (left <= width && glyph.columns() != 0) break;
    left -= glyph.columns();
    text.remove_prefix(glyph.bytes.size());
  }
  return text;
}

const char* cut_mark(Charset charset) { return charset == Charset::utf8 ? "…" : "~"; }

}  // namespace

std::string Line::text() const {
  std::string all;
  for (const Span& span : spans) all += span.text;
  return all.erase(all.find_last_not_of(' ') + 1);
}

std::string legible(std::string_view bytes, Charset charset) {
  const std::string valid = printable(bytes);
  std::string text;
  size_t marks = max_marks;  // a mark at the start would join the column before
  for (const Glyph& glyph : glyphs_of(valid)) {
    const int width = charset == Charset::ascii && glyph.code >= 0x80 ? -1 : glyph.width();
    marks = width == 0 ? marks + 1 : 0;
    const bool is_safe = width >= 0 && marks <= max_marks && !has_disputed_width(glyph.code);
    text += is_safe ? std::string{glyph.bytes} : spelled_out(glyph.code, charset);
  }
  return text;
}

size_t width_of(std::string_view text) {
  if (count_characters(text) == text.size()) return text.size();
  size_t width = 0;
  for (const Glyph& glyph : glyphs_of(text)) width += glyph.columns();
  return width;
}

std::string fit(std::string_view text, size_t width, bool to_the_left, Charset charset) {
  if (width == 0) return "";
  std::string kept{text};
  if (width_of(text) > width) {
    const std::string_view start = start_of(text, width / 3);
    kept =
        fmt::format("{}{}{}", start, cut_mark(charset), end_of(text, width - 1 - width_of(start)));
  }
  const std::string padding(width - width_of(kept), ' ');
  return to_the_left ? kept + padding : padding + kept;
}

Line clip(Line line, size_t width, Charset charset) {
  const bool is_cut = width != 0 && width_of(line.text()) > width;
  size_t room = is_cut ? width - 1 : width;
  for (Span& span : line.spans) {
    const size_t wanted = width_of(span.text);
    if (wanted > room) span.text.resize(start_of(span.text, room).size());
    room -= std::min(room, wanted);
  }
  if (is_cut) line.spans.push_back({cut_mark(charset), Style::faint});
  return line;
}

Lines paragraph(std::string_view text, Style style, size_t width) {
  constexpr size_t narrowest = 8;
  width = std::max(width, narrowest);
  Lines lines;
  for (std::string indent; !text.empty(); indent = "  ") {
    // No character takes more than 4 bytes, and it has few marks.
    const std::string_view ahead = text.substr(0, 4 * (max_marks + 1) * (width + 2));
    std::string_view part = start_of(ahead, width - indent.size());
    if (part.size() < text.size() && text[part.size()] != ' ') {
      if (const size_t space = part.rfind(' '); space != std::string_view::npos && space != 0)
        part = part.substr(0, space);
    }
    lines.push_back({{{indent + std::string{part}, style}}});
    text = trim(text.substr(part.size()));
  }
  return lines;
}

std::string sparkline(std::span<const double> shares, Charset charset) {
  std::string text;
  for (const double share : shares) {
    const Level& level =
        *(std::ranges::upper_bound(levels.begin() + 1, levels.end(), share, {}, &Level::from) - 1);
    text += charset == Charset::utf8 ? level.block : level.ascii;
  }
  return text;
}

std::string sparkline_legend(Charset charset) {
  std::string text;
  for (const Level& level : levels) {
    text += fmt::format("{}{} {}", text.empty() ? "" : "  ",
                        charset == Charset::utf8 ? level.block : level.ascii, level.meaning);
  }
  return text;
}

}  // namespace hookline::top
