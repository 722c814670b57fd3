// A followed process's dealings with the fast lane: its request for one, the offer, and the lanes
// that come of it. runtime/src/lane/lane.h has the whole exchange.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "sources/lane/process_lanes.h"
#include "sources/uprobe/links/catalog.h"

namespace hookline {

class LaneContact {
 public:
  // An offer that comes too late stands in the way of the next request.
  static constexpr Nanoseconds offer_life = std::chrono::milliseconds{5};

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

  // After each look at the process. `is_new` is whether it
  // has been followed since its fork or exec.
  void find_lanes(int thread, bool is_new);

  // The thread waits a few milliseconds for its offer.
  void on_request(int thread);

  // A process may say that it has made a lane as often as it likes. Returns false if it has used
  // up its share of the collector's time, and must wait for its next look.
  bool on_made(int thread);

  // Call it a few times a second, and when an offer's life is over.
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

  void link_half_of_offer(std::uint64_t distance);
  void withdraw_offer();

  Programs& programs_;
  Closer& closer_;
  std::shared_ptr<ProcessLanes> lanes_;
  int pid_;
  std::map<InodeId, Library> libraries_;
  std::vector<Fd> offer_;
  Clock::time_point offered_;
  Clock::time_point next_check_;
  Clock::time_point next_search_;
  unsigned requests_ = 0;
  unsigned vain_offers_ = 0;
  bool has_looked_ = false;
  bool has_failed_to_look_ = false;
  bool is_sandboxed_ = false;
};

}  // namespace hookline
