// Lays cells out in aligned columns.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hookline {

using Cells = std::vector<std::string>;

// `alignment` has an `l` or an `r` for each column. The cells must be printable.
std::string align_columns(const std::vector<Cells>& lines, std::string_view alignment,
                          std::string_view indent);

// Breaks printable text at spaces; later lines get `indent`.
std::string wrap(std::string_view text, size_t width, std::string_view indent);

}  // namespace hookline
