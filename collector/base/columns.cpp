#include "base/columns.h"

#include <algorithm>

#include "base/text.h"

namespace hookline {

std::string align_columns(const std::vector<Cells>& lines, std::string_view alignment,
                          std::string_view indent) {
  std::vector<size_t> widths(alignment.size());
  for (const Cells& cells : lines) {
    for (size_t column = 0; column < cells.size(); ++column) {
      widths.at(column) = std::max(widths.at(column), count_characters(cells[column]));
    }
  }
  std::string text;
  for (const Cells& cells : lines) {
    std::string line{indent};
    for (size_t column = 0; column < cells.size(); ++column) {
      if (widths[column] == 0) continue;
      if (column + 1 == cells.size() && alignment[column] == 'l') {
        line += cells[column];
        break;
      }
      const std::string padding(widths[column] - count_characters(cells[column]), ' ');
      line.append(alignment[column] == 'l' ? cells[column] + padding : padding + cells[column])
          .append("  ");
    }
    text.append(line, 0, line.find_last_not_of(' ') + 1).append("\n");
  }
  return text;
}

std::string wrap(std::string_view text, size_t width, std::string_view indent) {
  std::string wrapped;
  size_t used = 0;
  for (const std::string_view word : split(text, ' ')) {
    const size_t length = count_characters(word);
    if (!wrapped.empty() && used + 1 + length > width) {
      wrapped.append("\n").append(indent);
      used = indent.size();
    } else if (!wrapped.empty()) {
      wrapped += ' ';
      ++used;
    }
    wrapped += word;
    used += length;
  }
  return wrapped + '\n';
}

}  // namespace hookline
