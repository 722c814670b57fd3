// The code behind an event, as --stacks records it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hookline {

// The innermost first. A frame begins with the name that `method` would give it, and may go on with
// " (file:line)". Its text is untrusted.
using Frames = std::vector<std::string>;

// The last frame of a stack that could not be followed to its end.
inline constexpr std::string_view cut_stack_frame = "[truncated]";

// The only frame of a thread that was running none of the program's code.
inline constexpr std::string_view empty_stack_frame = "[no frames]";

// "name (file:line)". The file and the line are left out if they are empty and 0.
std::string spell_frame(std::string_view name, std::string_view file, std::uint64_t line);

struct CountedStack {
  std::uint64_t count = 0;
  Frames frames{};
  std::optional<std::uint64_t> total_ns{};  // of spans

  bool operator==(const CountedStack&) const = default;
};

// Adds up equal stacks, and puts the weightiest first: by time where they have one, else by count.
void consolidate(std::vector<CountedStack>& stacks);

}  // namespace hookline
