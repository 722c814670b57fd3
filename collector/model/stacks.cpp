#include "model/stacks.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/snapshot.h"

namespace hookline {

std::string spell_frame(std::string_view name, std::string_view file, std::uint64_t line) {
  if (file.empty()) return std::string{name};
  return line == 0 ? fmt::format("{} ({})", name, file)
                   : fmt::format("{} ({}:{})", name, file, line);
}

void consolidate(std::vector<CountedStack>& stacks) {
  std::ranges::sort(stacks, {}, &CountedStack::frames);
  std::vector<CountedStack> kept;
  for (CountedStack& stack : stacks) {
    if (kept.empty() || kept.back().frames != stack.frames) {
      kept.push_back(std::move(stack));
      continue;
    }
    CountedStack& sum = kept.back();
    sum.count = capped_sum(sum.count, stack.count);
    if (stack.total_ns) sum.total_ns = capped_sum(sum.total_ns.value_or(0), *stack.total_ns);
  }
  std::ranges::stable_sort(kept, std::greater{}, [](const CountedStack& stack) {
    return std::pair{stack.total_ns.value_or(0), stack.count};
  });
  stacks = std::move(kept);
}

}  // namespace hookline
