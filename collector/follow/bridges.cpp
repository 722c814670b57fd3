#include "follow/bridges.h"

#include <set>

namespace hookline {

void reconcile_bridge(const Subject& subject, std::map<EventId, const EventRule*>& watched,
                      std::vector<Notice>& notices) {
  std::set<std::string_view> own;
  std::set<std::string_view> bridged;
  for (const auto& [id, event] : watched) (event->bridged ? bridged : own).insert(event->name);
  if (bridged.contains("method")) {
    std::erase_if(notices,
                  [](const Notice& notice) { return notice.code == "methods_unavailable"; });
  }
  const size_t dropped = std::erase_if(watched, [&own](const auto& entry) {
    return entry.second->bridged && own.contains(entry.second->name);
  });
  if (dropped == 0 || !subject.was_bridged_alone) return;
  notices.push_back({subject.pid, "event_unavailable",
                     "it has run one interpreter with probes and another without, and only the "
                     "former's collections and loads are counted; start the latter directly"});
}

}  // namespace hookline
