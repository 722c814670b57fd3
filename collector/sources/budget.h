// The value of --max-overhead.
#pragma once

#include <optional>
#include <string_view>

namespace hookline {

// The share of one core that a process may spend in probes.
using Budget = double;

inline constexpr Budget default_budget = 0.02;

// "2%", "0.5%" or "off". Throws UsageError.
std::optional<Budget> parse_budget(std::string_view text);

}  // namespace hookline
