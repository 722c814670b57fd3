// Makes links by either strategy, and sees to it that no event is counted by two of them.
//
// A per-process link traps one process, but every hit walks all the links of its site, so many
// processes make each other slow. A per-file link is one for all processes that map the file, and
// traps those outside the scope too. It lasts only while a process in the scope holds it: the
// kernel would go on putting breakpoints at its offsets in a file that has been written over.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "kernel/watchdog.h"
#include "sources/uprobe/links/catalog.h"

namespace hookline {

class Link;
class Linker;

// A serial number, and the link that took it.
using LinkKey = std::pair<std::uint64_t, Link*>;

struct LinkRequest {
  const Fd& file;
  InodeId inode;
  std::shared_ptr<const LoadedPlan> plan;
  int pid;
  int thread;                                   // that is alive
  std::map<std::string, std::uint32_t> owners;  // the cookie's upper half, by runtime
  std::set<size_t> events_left_out{};           // of the plan
};

class Link : public std::enable_shared_from_this<Link> {
 public:
  // Throws Error.
  Link(Linker& linker, const LinkRequest& request);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();

  // It counts nothing from now on, and the kernel begins to take its breakpoints out.
  void close();

  [[nodiscard]] bool is_open() const { return !parts_.empty(); }
  [[nodiscard]] int pid() const { return pid_; }
  [[nodiscard]] bool is_per_file() const { return is_per_file_; }
  [[nodiscard]] Clock::time_point since() const { return since_; }
  [[nodiscard]] const LoadedPlan& plan() const { return *plan_; }

  // False if the file has been written since.
  [[nodiscard]] bool fits(const FileVersion& other) const;

  // Since when the watchdog has had each part out: by its event, if it can be suspended on its own.
  [[nodiscard]] std::map<std::optional<EventId>, Clock::time_point> revoked_parts() const;

  // It outlives the collector until that process has no debugger.
  void keep_for_debugger(int pid) const;

  // What follows is for the governor, and in link_parts.cpp. Suspending and resuming throw Error.

  // Takes one event's probes out. The others count on, with no gap.
  std::shared_ptr<const Closing> suspend(EventId event);

  // The events that are in, and can be suspended with no handover: hot ones, and all after a first
  // suspension.
  [[nodiscard]] std::vector<EventId> separate_events() const;

  // Whether the event is one of those, or is suspended.
  [[nodiscard]] bool has_part_for(EventId event) const { return parts_.contains(event); }

  // Puts them back, after end_handover.
  void resume(EventId event);

  // Call it when the closing of a suspension is over.
  void end_handover();

  // Takes the breakpoints out of children that have inherited them, and have no link.
  void free_children();

  [[nodiscard]] bool is_by_perf() const;
  [[nodiscard]] bool is_suspended() const;
  [[nodiscard]] bool was_suspended() const { return was_suspended_; }
  [[nodiscard]] bool is_handing_over() const { return yielding_.has_value(); }

  // Less than 1 where several events are on one site.
  [[nodiscard]] double share_of_trap(EventId event) const;

 private:
  friend class Linker;

  // Sites that are linked and closed together.
  struct Part {
    Numbering<LinkKey>::Ticket number;
    std::vector<size_t> sites;
    std::vector<Fd> descriptors;  // none during a suspension
  };
  using Parts =
      std::map<std::optional<EventId>, Part>;  // by their only event, if it can be suspended
  enum class Division { none, hot_events, every_event };

  void silence();
  [[nodiscard]] std::optional<EventId> event_at(size_t site) const;
  Parts divide(const std::vector<size_t>& sites, Division division);
  [[nodiscard]] std::vector<Fd> open(const Fd& file, const Part& part) const;
  void set_state(const Part& part, unsigned state) const;
  void require_same_file() const;
  std::shared_ptr<const Closing> hand_over_all_but(EventId event);
  void mute_in_yielding_part(const Part& part) const;

  Linker& linker_;
  InodeId inode_;
  std::shared_ptr<const LoadedPlan> plan_;
  bool is_per_file_ = false;
  int pid_;
  int thread_;
  std::vector<std::uint32_t> owners_;  // of each site
  Parts parts_;
  std::optional<Part> yielding_;  // while other parts take its sites over
  std::shared_ptr<const Closing> yielded_;
  Fd file_;  // under a governor
  bool was_suspended_ = false;
  Clock::time_point since_;
  int watch_ = -1;
  Fd unwatched_file_;  // when the user has no watch left
};

class Linker {
 public:
  Linker(Programs& programs, Closer& closer, Watchdog& watchdog, bool per_file, bool is_governed);
  Linker(const Linker&) = delete;
  Linker& operator=(const Linker&) = delete;
  ~Linker() { watchdog_.watch_for_writes(-1); }

  // A file whose semaphores are ambiguous while it loads is safe only to link for each process, and
  // so is one whose code may be moved.
  [[nodiscard]] bool links_per_file(const LoadedPlan& loaded, const InodeId& inode) const {
    return per_file_ && !loaded.plan.has_shared_pages && !loaded.mover.may_move_code &&
           !unshared_.contains(inode);
  }

  // Closes the file's per-file link, if it has one, and links it for each process from now on.
  // There is no way back, since a later per-file link would count those processes a second time.
  void stop_sharing(const InodeId& inode);

  // Throws Error.
  std::shared_ptr<Link> link(const LinkRequest& request);

  // Readable when close_rewritten has work.
  [[nodiscard]] int descriptor() const { return writes_.get(); }

  // A library that is written over and loaded again would get breakpoints in the middle of its
  // instructions. Returns whether a link has been closed under its holders since the last call.
  bool close_rewritten();

  // Closing the watch is as slow as closing a link.
  void stop_watching();

  // By the number in a cookie. Null once it is closed.
  [[nodiscard]] Link* find(std::uint32_t number) const;
  [[nodiscard]] size_t links_on_file_of(const Link& link) const { return on_file_.at(link.inode_); }

  [[nodiscard]] bool has_shared_link(const InodeId& inode) const { return shared_.contains(inode); }
  [[nodiscard]] bool is_behind() const;
  [[nodiscard]] size_t count() const { return count_; }

 private:
  friend class Link;

  Numbering<LinkKey>::Ticket take_number(Link& link);
  void watch(const Fd& file, Link& link);
  void unwatch(Link& link);
  void poll_unwatched();

  Programs& programs_;
  Closer& closer_;
  Watchdog& watchdog_;
  bool per_file_;
  bool is_governed_;
  bool has_closed_ = false;
  Clock::time_point next_poll_;
  size_t count_ = 0;
  std::uint64_t made_ = 0;
  unsigned handovers_ = 0;
  Numbering<LinkKey> numbers_{HL_MAX_LINKS};
  std::map<InodeId, size_t> on_file_;
  std::map<InodeId, std::weak_ptr<Link>> shared_;
  std::set<InodeId> unshared_;

  Fd writes_;
  std::map<int, std::set<Link*>> watched_;  // those with no watch are under -1
};

}  // namespace hookline
