#include "sources/budget.h"

#include <charconv>

#include "base/error.h"

namespace hookline {

std::optional<Budget> parse_budget(std::string_view text) {
  if (text == "off") return std::nullopt;
  constexpr double least_percent = 0.01;
  double percent = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, percent, std::chars_format::fixed);
  if (error != std::errc{} || std::string_view{stop, end} != "%")
    throw UsageError{"--max-overhead: '{}' is not a percentage; write one such as 2%, or off",
                     text};
  if (!(percent >= least_percent && percent <= 100)) {
    throw UsageError{"--max-overhead: {} is not between {}% and 100%; for no limit, write off",
                     text, least_percent};
  }
  return percent / 100;
}

}  // namespace hookline
