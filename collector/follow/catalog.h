// Reads and plans each file once, however many processes map it, and tells the kernel of its sites.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "kernel/closer.h"
#include "kernel/programs.h"
#include "plan/plan.h"

namespace hookline {

struct LoadedPlan {
  FileVersion version;
  bool needs_loader = false;
  Plan plan;
  std::vector<EventId> event_ids;  // of plan.events
  std::vector<Uprobe> uprobes;     // of plan.sites; the cookies still lack their subject
};

class Catalog {
 public:
  Catalog(Programs& programs, Closer& closer, const std::vector<Adapter>& adapters,
          const Selection& selection)
      : programs_{programs}, closer_{closer}, adapters_{adapters}, selection_{selection} {}

  // A file that cannot be used gets a plan with no sites and a notice. The reference stays valid.
  const LoadedPlan& plan_for(const Fd& file, const std::string& path);

  [[nodiscard]] const EventRule& event(EventId id) const { return *events_.at(id); }

  // The names of the events in all files so far, wanted or not.
  [[nodiscard]] const std::set<std::string>& offered_events() const { return offered_events_; }

 private:
  void load(LoadedPlan& loaded);
  EventId id_of(const EventRule& event);

  Programs& programs_;
  Closer& closer_;
  const std::vector<Adapter>& adapters_;
  const Selection& selection_;
  std::map<FileVersion, LoadedPlan> plans_;
  std::map<EventRule, EventId> event_ids_;  // so that one hook in two modules is one event
  std::vector<const EventRule*> events_;
  std::set<std::string> offered_events_;
  std::optional<bool> long_nop_is_faster_;
};

}  // namespace hookline
