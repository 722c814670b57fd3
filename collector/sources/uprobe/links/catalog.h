// Reads and plans each file once, however many processes map it, and tells the kernel of its sites.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/numbering.h"
#include "kernel/closer.h"
#include "kernel/programs.h"
#include "sources/uprobe/movers/signs.h"
#include "sources/uprobe/movers/site_code.h"
#include "sources/uprobe/plan/lane_sites.h"
#include "sources/uprobe/stacks/stack_book.h"

namespace hookline {

// Its number is the EventId, so one hook in two modules is one event.
using EventTicket = Numbering<EventRule>::Ticket;

struct LoadedPlan {
  FileVersion version;
  bool needs_loader = false;
  bool is_launcher = false;
  Plan plan{};
  std::vector<EventTicket> events{};       // of plan.events
  std::vector<SiteEntry> entries{};        // of plan.sites
  std::vector<Uprobe> uprobes{};           // likewise; the cookies still lack their subject
  std::shared_ptr<const SiteCode> code{};  // around those, if there are any
  MoverSigns mover{};                      // see sources/uprobe/movers/guard.h
  std::uint32_t namer = 0;                 // of its stacks that are not native
};

class Catalog {
 public:
  Catalog(Programs& programs, Closer& closer, const std::vector<Adapter>& adapters,
          const Selection& selection, const LaneSettings& lane,
          const std::vector<std::string>& launchers, StackBook* stacks)
      : programs_{programs},
        closer_{closer},
        adapters_{adapters},
        selection_{selection},
        lane_{lane},
        launchers_{launchers},
        stacks_{stacks} {}

  // A file that cannot be used gets a plan with no sites and a notice.
  std::shared_ptr<const LoadedPlan> plan_for(const Fd& file, const std::string& path);

  // Lets go of the files that are kept to name the stacks of plans that nothing uses.
  void close_unused_namers();

  // Null once nothing uses it.
  [[nodiscard]] EventTicket event(EventId id) const { return events_.find(id); }

  // The names of the events in all files so far, wanted or not.
  [[nodiscard]] const std::set<std::string>& offered_events() const { return offered_events_; }
  // Whether any of those is a gauge that is wanted.
  [[nodiscard]] bool has_planned_gauge() const { return has_planned_gauge_; }

 private:
  std::shared_ptr<const LoadedPlan> with_open_namer(std::shared_ptr<const LoadedPlan> loaded,
                                                    const Fd& file);
  void read(LoadedPlan& loaded, const Fd& file, const std::string& path);
  [[nodiscard]] MoverSigns judge_as_mover(const LoadedPlan& loaded, bool has_lane, const Fd& file,
                                          const ElfFile& elf, const std::string& path) const;
  void load(LoadedPlan& loaded);
  void forget_unused();

  Programs& programs_;
  Closer& closer_;
  const std::vector<Adapter>& adapters_;
  const Selection& selection_;
  const LaneSettings& lane_;
  const std::vector<std::string>& launchers_;
  StackBook* stacks_;  // null without --stacks
  Numbering<EventRule> events_{std::uint32_t{UINT16_MAX} + 1};
  std::map<FileVersion, std::shared_ptr<const LoadedPlan>> plans_;
  std::map<std::uint32_t, std::weak_ptr<const LoadedPlan>> open_namers_;
  std::uint32_t last_namer_ = HL_NATIVE_NAMER;
  size_t weight_since_forgetting_ = 0;
  std::set<std::string> offered_events_;
  bool has_planned_gauge_ = false;
  std::optional<bool> long_nop_is_faster_;
};

}  // namespace hookline
