// Parses the argument descriptions of a USDT note, such as `-4@8(%rax,%rdx,4)` or `8@[sp, 16]`.
#pragma once

#include <hookline_bpf/abi.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hookline {

enum class Machine { x86_64, arm64, other };

#ifdef __x86_64__
inline constexpr Machine this_machine = Machine::x86_64;
#else
inline constexpr Machine this_machine = Machine::arm64;
#endif

struct Argument {
  std::string text;
  std::optional<hl_argument> location;  // empty for a form that BPF cannot read

  // Of `name(%rip)`. The location is right only once the distance from the site is added.
  std::string symbol;
};

std::vector<Argument> parse_arguments(std::string_view text, Machine machine);

// Where the calling convention puts a function's nth 64-bit parameter, on entry.
hl_argument parameter_location(size_t index, Machine machine);

}  // namespace hookline
