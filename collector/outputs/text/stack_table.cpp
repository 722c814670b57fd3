#include "outputs/text/stack_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/runs.h"
#include "base/time.h"
#include "model/collections.h"
#include "outputs/text/cells.h"

namespace hookline {
namespace {

constexpr size_t max_stacks_shown = 3;  // of one event
constexpr size_t max_frames_shown = 8;

struct StackOfRow {
  const CountedStack* stack;
  const Row* row;
};

std::string render_frames(const Frames& frames) {
  constexpr size_t widest = 110;
  const size_t shown = frames.size() <= max_frames_shown + 1 ? frames.size() : max_frames_shown;
  std::string text;
  for (const std::string& frame : std::span{frames}.first(shown))
    text += fmt::format("      {}\n", shorten(printable(frame), widest));
  if (shown < frames.size()) text += fmt::format("      ({} more frames)\n", frames.size() - shown);
  return text;
}

// How often a holder was seen says little, so it has only its time.
std::string describe_weight(const CountedStack& stack, bool is_holder) {
  std::string count =
      fmt::format("{} time{}", with_commas(stack.count), stack.count == 1 ? "" : "s");
  if (!stack.total_ns) return count;
  const std::string time = format_seconds(in_seconds(*stack.total_ns));
  return is_holder ? time : fmt::format("{}, {}", count, time);
}

// Of a built-in runtime's collections, only the explicit ones are meant to have a stack.
std::uint64_t count_without_stack(const Row& row) {
  if (row.kind() == EventKind::gc_cause && row.stacks.empty() && !is_explicit_collection(row))
    return 0;
  std::uint64_t rest = row.count;
  for (const CountedStack& stack : row.stacks) rest -= std::min(rest, stack.count);
  return rest;
}

// The rows are of one event.
std::string render_stacks_of(std::span<const Row> rows, bool of_holders) {
  std::vector<StackOfRow> all;
  std::uint64_t without_stack = 0;
  for (const Row& row : rows) {
    for (const CountedStack& stack : of_holders ? row.holders : row.stacks)
      all.push_back({&stack, &row});
    if (!of_holders) without_stack = capped_sum(without_stack, count_without_stack(row));
  }
  if (all.empty()) return "";
  std::ranges::stable_sort(all, std::greater{}, [](const StackOfRow& each) {
    return std::pair{each.stack->total_ns.value_or(0), each.stack->count};
  });

  std::string text = fmt::format("\n  {} OF {}\n", of_holders ? "LOCK HOLDERS" : "STACKS",
                                 describe_name(rows.front().name));
  const size_t shown = std::min(all.size(), max_stacks_shown);
  for (const auto& [stack, row] : std::span{all}.first(shown)) {
    text += fmt::format("    {}{}{}\n{}", describe_weight(*stack, of_holders),
                        row->labels.empty() ? "" : "  ", describe_labels(*row),
                        render_frames(stack->frames));
  }
  if (shown < all.size())
    text += fmt::format("    ({} more; see --json)\n", with_commas(all.size() - shown));
  if (without_stack != 0)
    text += fmt::format("    ({} with no stack)\n", with_commas(without_stack));
  return text;
}

}  // namespace

std::string render_stacks(const ProcessReport& process) {
  std::string text;
  const std::vector<SlowPause>& pauses = process.slow_pauses.longest;
  if (!pauses.empty() && !pauses.front().stack.empty()) {
    text = fmt::format("\n  STACK OF THE LONGEST PAUSE\n    {}\n{}",
                       format_seconds(in_seconds(pauses.front().duration_ns)),
                       render_frames(pauses.front().stack));
  }
  for (const auto same : runs_by(std::span{process.rows}, &Row::name))
    text += render_stacks_of(same, false) + render_stacks_of(same, true);
  return text;
}

}  // namespace hookline
