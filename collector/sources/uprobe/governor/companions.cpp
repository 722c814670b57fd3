#include "sources/uprobe/governor/companions.h"

#include <algorithm>
#include <functional>

namespace hookline {
namespace {

// Its calls and its switches, or nothing if it has no switches.
std::vector<LinkedEvent> tied_together_in(const ProcessLinks& process) {
  std::vector<LinkedEvent> events;
  for (const auto& [inode, link] : process.by_file()) {
    for (const EventTicket& event : link->plan().events) {
      if (event->key->stack_switch && link->has_part_for(static_cast<EventId>(event->first)))
        events.push_back({link, event});
    }
  }
  if (std::ranges::none_of(events, &LinkedEvent::has_switches)) events.clear();
  return events;
}

}  // namespace

bool LinkedEvent::has_switches() const {
  return event->key->stack_switch && link->plan().plan.has_stack_switches();
}

std::vector<LinkedEvent> with_companions(const LinkedEvent& first,
                                         const std::map<int, ProcessLinks>& processes) {
  std::vector<LinkedEvent> all{first};
  for (size_t next = 0; first.event->key->stack_switch && next < all.size(); ++next) {
    const Link& link = *all[next].link;
    const auto [begin, end] = link.is_per_file() ? std::pair{processes.begin(), processes.end()}
                                                 : processes.equal_range(link.pid());
    for (auto process = begin; process != end; ++process) {
      if (!process->second.holds(link)) continue;
      for (LinkedEvent& companion : tied_together_in(process->second)) {
        if (std::ranges::count(all, companion) == 0) all.push_back(std::move(companion));
      }
    }
  }
  std::stable_partition(all.begin(), all.end(), std::not_fn(&LinkedEvent::has_switches));
  return all;
}

}  // namespace hookline
