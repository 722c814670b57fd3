#include "sources/uprobe/bridges.h"

#include <set>

#include "processes/proc.h"
#include "processes/variables.h"

namespace hookline {

std::optional<Notice> reconcile_bridge(const Subject& subject,
                                       std::map<EventId, const EventRule*>& watched) {
  std::set<std::string_view> own;
  for (const auto& [id, event] : watched) {
    if (!event->bridged) own.insert(event->name);
  }
  const size_t dropped = std::erase_if(watched, [&own](const auto& entry) {
    return entry.second->bridged && own.contains(entry.second->name);
  });
  if (dropped == 0 || (!subject.was_bridged_alone && subject.is_bridged_alone != true))
    return std::nullopt;
  return Notice{0, Code::event_unavailable,
                "it has run one interpreter with probes and another without, and only the "
                "former's collections and loads are counted; start the latter directly"};
}

std::uint64_t find_bridge_state(const Fd& file, const Mapping& code) {
  return find_variable(file, code, "hookline_bridge_counts_calls");
}

bool has_sleeping_bridge(const Subject& subject) {
  return subject.bridge_state &&
         read_byte(subject.entry->pid, *subject.bridge_state).value_or('\0') == '\0';
}

void tell_of_sleeping_bridge(Process& process) {
  process.tell(
      Code::switch_gap,
      "method may be incomplete: its bridge had not noticed hookline when the watch began. "
      "Without its watcher thread it does so at the next collection; start the program with "
      "hookline run --methods");
}

}  // namespace hookline
