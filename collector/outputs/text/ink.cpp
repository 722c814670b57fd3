#include "outputs/text/ink.h"

#include <fmt/core.h>

#include <algorithm>

namespace hookline {

std::string Painter::operator()(Ink ink, std::string_view lines) const {
  if (!has_colour_ || ink == Ink::none) return std::string{lines};
  std::string text;
  while (!lines.empty()) {
    const size_t end = std::min(lines.find('\n'), lines.size());
    text += fmt::format("\x1b[{}m{}\x1b[0m{}", static_cast<int>(ink), lines.substr(0, end),
                        lines.substr(end, 1));
    lines.remove_prefix(std::min(end + 1, lines.size()));
  }
  return text;
}

}  // namespace hookline
