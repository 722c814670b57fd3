#include "sources/uprobe/stacks/stack_notices.h"

#include <fmt/format.h>
#include <hookline_bpf/stack_abi.h>

#include <algorithm>

#include "base/text.h"
#include "model/collections.h"

namespace hookline {
namespace {

// Whether something of that kind has happened that should have a stack, and has none.
bool lacks_stacks(const ProcessReport& report, EventKind kind) {
  if (is_pause(kind)) {
    return std::ranges::any_of(report.slow_pauses.longest, [kind](const SlowPause& pause) {
      return pause.event == kind && pause.stack.empty();
    });
  }
  return std::ranges::any_of(report.rows, [kind](const Row& row) {
    std::uint64_t with_stack = 0;
    for (const CountedStack& stack : row.stacks) with_stack += stack.count;
    return row.kind() == kind && with_stack < row.count &&
           (kind != EventKind::gc_cause ||
            std::ranges::any_of(row.labels, is_explicit_cause, &Labels::value_type::second));
  });
}

std::string events_have(std::uint64_t count) {
  return count == 1 ? "1 event has" : with_commas(count) + " events have";
}

}  // namespace

void tell_of_missing_stacks(Observation& seen, const hl_losses& losses) {
  if (losses.unreadable_stacks != 0) {
    seen.notices.push_back(
        {seen.report.pid, Code::stacks_missing,
         fmt::format("{} no stack, because not even its first frame could be read",
                     events_have(losses.unreadable_stacks))});
  }
  if (losses.stacks_without_room != 0) {
    seen.notices.push_back(
        {seen.report.pid, Code::stacks_missing,
         fmt::format("{} no stack, because there is room for only {} distinct stacks and {} "
                     "distinct frames; narrow --events, or watch fewer processes or for less time",
                     events_have(losses.stacks_without_room),
                     with_commas(HL_MAX_STACKS - HL_STACKS_FOR_PAUSES),
                     with_commas(int{HL_MAX_TEXT_FRAMES}))});
  }
}

void tell_of_unavailable_stacks(EntryReading& reading, const std::vector<Adapter>& adapters) {
  Observation& seen = reading.seen;
  const Adapter* adapter = find_adapter(adapters, reading.entry.runtime);
  if (adapter != nullptr && adapter->code_reader.is_of_built_in_runtime() &&
      !adapter->code_reader.finds_stacks) {
    seen.notices.push_back(
        {seen.report.pid, Code::stacks_unavailable,
         "it has no stacks: its runtime compiles code as it runs, and hookline "
         "cannot read such frames from outside; use the runtime's own profiler"});
    return;
  }
  std::set<std::string> texts;
  for (const auto& [id, event] : reading.probed) {
    if (!event->why_no_stacks.empty() && lacks_stacks(seen.report, event->kind()))
      texts.insert(fmt::format("{} lacks stacks: {}", event->name, event->why_no_stacks));
  }
  for (const std::string& text : texts)
    seen.notices.push_back({seen.report.pid, Code::stacks_unavailable, text});
}

}  // namespace hookline
