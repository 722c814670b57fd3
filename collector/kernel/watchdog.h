// Looks after the links when the collector cannot.
//
// A link lasts as long as its descriptor, which is right in all but two cases.
//
// A collector that is stopped, as by SIGSTOP, keeps its descriptors and does nothing else. A hot
// probe would slow its process without limit, and a link on a file that is written over would put
// breakpoints into the middle of the new code.
//
// A debugger that sets a breakpoint on a probe finds the probe's breakpoint there, and takes that
// for the original instruction. If the link goes first, the debugger later writes back a breakpoint
// that belongs to nobody, and the process dies of it.
//
// The watchdog is a sibling of the collector, with the same table of descriptors. While the
// collector is silent, it revokes such links by putting another file in their place. When the
// collector has ended, however that came about, it keeps the links of debugged processes until
// their debuggers have left. It ends at once if there are none.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/file.h"
#include "base/time.h"

namespace hookline {

class Programs;

class Watchdog {
 public:
  struct LinkFacts {
    int pid = 0;                            // whose debugger it must outlast; 0 for a per-file link
    std::optional<std::uint16_t> number{};  // in its cookies, if the governor may take it out
    bool is_guard =
        false;  // of sources/uprobe/movers/guard.h: it is never revoked, and closed last
  };

  // Names a process that has a per-file link. Those links all outlast the debuggers of all such
  // processes.
  class Sharer {
   public:
    Sharer(Watchdog& watchdog, int pid);
    Sharer(const Sharer&) = delete;
    Sharer& operator=(const Sharer&) = delete;
    ~Sharer();

   private:
    Watchdog& watchdog_;
    size_t place_;
  };

  // `budget` is the share of a core that a link may take while the collector is silent. Throws
  // Error.
  Watchdog(Programs& programs, std::optional<double> budget);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

  [[nodiscard]] int pid() const;

  // Shows that the collector is at work. Call it at least four times a second.
  void beat();

  // While the collector is stopped, every link is revoked when this becomes readable. -1 is none.
  void watch_for_writes(int descriptor);

  // Each descriptor must be released before it is closed, which any thread may do.
  void watch(const std::vector<Fd>& descriptors, const LinkFacts& facts);
  void release(const Fd& descriptor);

  // Making a link takes milliseconds, so a stop often lands there, before the collector has the
  // descriptor in hand. During this call the watchdog finds such links by itself.
  std::vector<Fd> make_and_watch(const LinkFacts& facts,
                                 const std::function<std::vector<Fd>()>& make);

  // Whether any link has been revoked since the last call.
  bool take_revocations();
  [[nodiscard]] std::optional<Clock::time_point> revoked_at(
      const std::vector<Fd>& descriptors) const;

  // These are for a collector that is ending. The watchdog then lives on, and closes the links,
  // which may take the kernel a minute. It keeps one until that process has no debugger.
  void take_over(std::vector<Fd> descriptors);
  void keep_for_debugger(const std::vector<Fd>& descriptors, int pid);
  [[nodiscard]] bool lives_on() const { return !kept_.empty(); }

 private:
  struct Shared;

  void release_number(size_t number);
  void end_making(const std::vector<Fd>& made);

  std::unique_ptr<Shared> shared_;
  std::vector<Fd> kept_;
  std::vector<size_t> free_sharer_places_;
};

}  // namespace hookline
