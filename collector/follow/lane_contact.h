// A followed process's dealings with the fast lane: its request for one, the offer, and the lanes
// that come of it. runtime/src/lane/lane.h has the whole exchange.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "follow/catalog.h"
#include "lane/process_lanes.h"

namespace hookline {

class LaneContact {
 public:
  LaneContact(Programs& programs, Closer& closer, LaneRules& rules, int pid)
      : programs_{programs},
        closer_{closer},
        lanes_{std::make_shared<ProcessLanes>(rules, pid)},
        pid_{pid} {}
  LaneContact(const LaneContact&) = delete;
  LaneContact& operator=(const LaneContact&) = delete;
  ~LaneContact() { withdraw_offer(); }

  // A file with the runtime library has been linked.
  void note_library(const Fd& file, const InodeId& inode, const LoadedPlan& loaded);
  void on_exec();

  // After each look at the process, and when it says that it has made one. `is_new` is whether it
  // has been followed since its fork or exec.
  void find_lanes(int thread, bool is_new);

  // `is_settled` is whether it is past the start-up in which programs enter their sandboxes.
  void on_request(bool is_settled);

  // Call it a few times a second.
  void keep_house();

  [[nodiscard]] const std::shared_ptr<ProcessLanes>& lanes() const { return lanes_; }
  [[nodiscard]] bool has_library() const { return !libraries_.empty(); }
  [[nodiscard]] bool is_offering() const { return !offer_.empty(); }
  [[nodiscard]] std::optional<Notice> notice() const;

 private:
  struct Library {
    Fd file;
    FileVersion version;
    Uprobe offer;
  };

  void withdraw_offer();

  Programs& programs_;
  Closer& closer_;
  std::shared_ptr<ProcessLanes> lanes_;
  int pid_;
  std::map<InodeId, Library> libraries_;
  std::vector<Fd> offer_;
  Clock::time_point offered_;
  Clock::time_point next_check_;
  unsigned requests_ = 0;
  unsigned vain_offers_ = 0;
  bool has_looked_ = false;
  bool is_sandboxed_ = false;
};

}  // namespace hookline
