#include "follow/bridges.h"

#include <set>

namespace hookline {

void reconcile_bridge(std::map<EventId, const EventRule*>& watched, std::vector<Notice>& notices) {
  std::set<std::string_view> own;
  std::set<std::string_view> bridged;
  for (const auto& [id, event] : watched) (event->bridged ? bridged : own).insert(event->name);
  if (bridged.contains("method")) {
    std::erase_if(notices,
                  [](const Notice& notice) { return notice.code == "methods_unavailable"; });
  }
  std::erase_if(watched, [&own](const auto& entry) {
    return entry.second->bridged && own.contains(entry.second->name);
  });
}

}  // namespace hookline
