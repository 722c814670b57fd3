// How a process gets its lane when there is BPF: its request, the offer, and the search for the
// lanes that come of it. lane_source.h has the whole picture.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "sources/lane/process_lanes.h"
#include "sources/uprobe/links/catalog.h"

namespace hookline {

class LaneContact {
 public:
  LaneContact(Programs& programs, Closer& closer, ProcessLanes& lanes, int pid)
      : programs_{programs}, closer_{closer}, lanes_{lanes}, pid_{pid} {}
  LaneContact(const LaneContact&) = delete;
  LaneContact& operator=(const LaneContact&) = delete;
  ~LaneContact() { withdraw_offer(); }

  // A file with the runtime library has been linked.
  void note_library(const Fd& file, const InodeId& inode, const LoadedPlan& loaded);

  // After each scan. `is_new` is whether the process has been followed since its fork or exec.
  void find_lanes(int thread, bool is_new);

  // The thread waits a few milliseconds for its offer.
  void on_request(int thread);

  // A process may say that it has made a lane as often as it likes. Returns false if it has used
  // up its share of the collector's time, and must wait for its next scan.
  bool on_made(int thread);

  // Call it a few times a second, and when an offer's life is over.
  void keep_house();

  void on_exec();
  [[nodiscard]] Clock::time_point end_of_offer() const { return offered_ + offer_life; }
  [[nodiscard]] bool has_library() const { return !libraries_.empty(); }
  [[nodiscard]] bool is_offering() const { return !offer_.empty(); }
  // Whether it keeps asking, and is refused because of its seccomp filter.
  [[nodiscard]] bool is_refused() const;

 private:
  // An offer that comes too late stands in the way of the next request.
  static constexpr Nanoseconds offer_life = std::chrono::milliseconds{5};

  struct Library {
    Fd file;
    FileVersion version;
    Uprobe offer;
  };

  void link_half_of_offer(std::uint64_t distance);
  void withdraw_offer();

  Programs& programs_;
  Closer& closer_;
  ProcessLanes& lanes_;
  int pid_;
  std::map<InodeId, Library> libraries_;
  std::vector<Fd> offer_;
  Clock::time_point offered_;
  Clock::time_point next_check_;
  Clock::time_point next_search_;
  unsigned requests_ = 0;
  unsigned vain_offers_ = 0;
  bool has_searched_ = false;
  bool has_failed_to_search_ = false;
  bool is_sandboxed_ = false;
};

}  // namespace hookline
