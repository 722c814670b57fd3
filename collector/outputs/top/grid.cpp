#include "outputs/top/grid.h"

#include <algorithm>

namespace hookline::top {

size_t Grid::width() const {
  size_t total = 0;
  for (const Place& place : places) {
    if (place.width != 0) total += place.width + (total == 0 ? 0 : gap);
  }
  return total;
}

Line Grid::line(const std::vector<Span>& cells) const {
  Line line;
  for (size_t column = 0; column < cells.size(); ++column) {
    const auto [columns, is_left] = places.at(column);
    if (columns == 0) continue;
    const Span& cell = cells[column];
    line.spans.push_back(
        {std::string(line.spans.empty() ? 0 : gap, ' ') + fit(cell.text, columns, is_left, charset),
         cell.style});
  }
  return line;
}

void Grid::hold(const std::vector<Span>& cells) {
  for (size_t column = 0; column < cells.size(); ++column)
    places.at(column).width = std::max(places.at(column).width, width_of(cells[column].text));
}

void Grid::add(size_t column, size_t wanted, size_t limit) {
  if (places.at(column).width == 0 && (width() == 0 || width() + gap + wanted <= limit))
    places[column].width = wanted;
}

void Grid::widen(size_t column, size_t wanted, size_t limit) {
  size_t& columns = places.at(column).width;
  if (columns != 0 && columns < wanted && width() < limit)
    columns += std::min(wanted - columns, limit - width());
}

void Grid::loosen(size_t limit) {
  ++gap;
  if (width() > limit) --gap;
}

Span heading_of(std::string_view title, bool is_left, bool is_sorted, bool rises, Charset charset) {
  if (!is_sorted) return {std::string{title}, Style::heading};
  const std::string arrow = charset == Charset::utf8 ? (rises ? "▲" : "▼") : (rises ? "^" : "v");
  return {is_left ? std::string{title} + arrow : arrow + std::string{title}, Style::sorted};
}

}  // namespace hookline::top
