// Cells in columns.
#pragma once

#include <vector>

#include "outputs/top/lines.h"

namespace hookline::top {

struct Grid {
  struct Place {
    size_t width = 0;  // 0 leaves the column out
    bool is_left = false;
  };

  std::vector<Place> places;
  size_t gap = 1;
  Charset charset = Charset::ascii;

  [[nodiscard]] size_t width() const;
  [[nodiscard]] Line line(const std::vector<Span>& cells) const;

  // Makes every column as wide as its cell, at least.
  void hold(const std::vector<Span>& cells);

  // Each of these takes only what `limit` leaves. A new column comes whole or not at all.
  void add(size_t column, size_t wanted, size_t limit);
  void widen(size_t column, size_t wanted, size_t limit);
  void loosen(size_t limit);
};

// With an arrow if the rows are in its order.
Span heading_of(std::string_view title, bool is_left, bool is_sorted, bool rises, Charset charset);

}  // namespace hookline::top
