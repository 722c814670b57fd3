#include "sources/uprobe/stacks/stack_notices.h"

#include <fmt/format.h>
#include <hookline_bpf/stack_abi.h>

#include <algorithm>

#include "base/text.h"
#include "base/time.h"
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
           (kind != EventKind::gc_cause || is_explicit_collection(row));
  });
}

std::string events_have(std::uint64_t count) {
  return count == 1 ? "1 event has" : with_commas(count) + " events have";
}

std::string lack_of_room() {
  return fmt::format(
      "there is room for only {} distinct stacks and {} distinct frames; narrow --events, or watch "
      "fewer processes or for less time",
      with_commas(HL_MAX_STACKS - HL_STACKS_FOR_PAUSES), with_commas(int{HL_MAX_TEXT_FRAMES}));
}

}  // namespace

void tell_of_missing_stacks(Observation& seen, const hl_losses& losses) {
  const auto tell = [&seen](std::string text) {
    seen.notices.push_back({seen.report.pid, Code::stacks_missing, std::move(text)});
  };
  const auto tell_of_holders = [&tell](const hl_lost_holders& lost, const std::string& reason) {
    tell(fmt::format("{} of waiting for the lock, in {} sample{}, has no holder, because {}",
                     format_seconds(in_seconds(lost.waited_ns)), with_commas(lost.samples),
                     lost.samples == 1 ? "" : "s", reason));
  };
  if (losses.unreadable_stacks != 0) {
    tell(fmt::format("{} no stack, because not even its first frame could be read",
                     events_have(losses.unreadable_stacks)));
  }
  if (losses.stacks_without_room != 0) {
    tell(fmt::format("{} no stack, because {}", events_have(losses.stacks_without_room),
                     lack_of_room()));
  }
  if (losses.unreadable_holders.samples != 0)
    tell_of_holders(losses.unreadable_holders, "its stack changed or could not be read");
  if (losses.holders_without_room.samples != 0)
    tell_of_holders(losses.holders_without_room, lack_of_room());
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
