// Holds the time that each process spends in probes within a budget, such as 2% of one core.
//
// A probe that traps costs about a microsecond, so an event that fires a million times a second
// would halve a program's speed. Skipping hits in the BPF program would save little, because most
// of the cost is the trap itself. So the governor takes the event's probes out of the process for a
// time, which is a *suspension*, and then puts them back for a *sampling window*.
//
// It works in four steps:
//
//   1. The BPF program counts hits and times a few of them. About every 500 hits it sends a reading
//      (meter.h), so a quiet process costs the governor nothing.
//   2. A Bill turns each reading into the time that the process lost. It adds the cost of a trap,
//      which is measured on the collector's own code.
//   3. Each process has an Account, which fills at the budget's rate and is charged with the bills.
//      When it is overdrawn, the costly events are suspended until the debt is paid and there is
//      enough for another window. The budget so holds on average, however late the collector acts.
//   4. The time for which an event was suspended goes into its rows as observed_fraction (marks.h).
//      Counts are never scaled up, because a program runs slower while it is watched.
//
// Collections, pauses and class loads are exempt. They are charged but never suspended, since those
// are the figures that people act on. Nor is an event suspended under a debugger, which may have a
// breakpoint of its own on the probe (kernel/watchdog.h).
//
// The kernel closes only a whole link, so links/link_parts.cpp gives an event a link of its own
// when it is first suspended. A per-file link serves many processes, and stays suspended until all
// that overdrew on it have paid. Calls go out and come back with the switches of their coroutines
// (companions.h). If the collector is stopped, the watchdog takes over.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>

#include "model/notices.h"
#include "sources/uprobe/governor/account.h"
#include "sources/uprobe/governor/bill.h"
#include "sources/uprobe/governor/companions.h"
#include "sources/uprobe/governor/marks.h"
#include "sources/uprobe/governor/meter.h"
#include "sources/uprobe/governor/run_queue.h"
#include "sources/uprobe/links/process_links.h"
#include "sources/uprobe/links/self_test.h"

namespace hookline {

class Governor {
 public:
  // Throws Error.
  Governor(Budget budget, const SourceContext& context, const Catalog& catalog,
           const Linker& linker, Closer& closer, const std::map<int, ProcessLinks>& processes);

  // Call catch_up when the one is readable, or the other has come.
  [[nodiscard]] int descriptor() const { return meter_.descriptor(); }
  [[nodiscard]] Clock::time_point next_deadline() const { return next_deadline_; }
  void catch_up();

  // Suspensions before this moment leave no gap in the counts.
  void start(Clock::time_point time) { started_ = time; }

  // The probes that have been costly go now, since nobody governs while the report is written.
  void finish();

  // A stopped collector cannot govern, so this suspends every event that may be costly. It returns
  // when their probes are out, and the next catch_up puts them back.
  void prepare_to_stop();

  // Suspends an event of the link that has been unwatched since that time.
  void suspend(const std::shared_ptr<Link>& link, EventId event, Clock::time_point since);

  // Its child has its breakpoints, and no link through which those could be metered.
  void on_uncounted_fork(int pid) { forkers_.insert(pid); }

  // Call the one before running processes are read, and the other when a process ends.
  void settle();
  void on_end(const ProcessLinks& links, Clock::time_point time);
  void annotate(Observation& seen, const Entry& entry);
  // For an entry that will not be read again.
  void forget(std::uint64_t order) { marks_.erase(order); }

 private:
  // A per-file link has payers outside the scope too.
  struct Payer {
    Account account;
    Bill bill{};
    RunQueueClock run_queue{};  // of the thread whose hit began the last suspension
  };

  // One event of one link, while its probes are out.
  struct Suspension {
    std::weak_ptr<Link> link;
    EventTicket event;
    Clock::time_point since;
    std::set<int> payers{};
    std::shared_ptr<const Closing> closing{};  // until that is over and paid for
    double intensity = 0;
    Clock::time_point earliest_end{};
    bool awaits_companion = false;
  };

  struct Due {
    std::list<Suspension>::iterator suspension;
    LinkedEvent linked;
  };

  struct Marks {
    GapsByEvent gaps;
    std::optional<Clock::time_point> over_budget;  // the last time
    Notices failures;
  };

  Payer& payer(int pid, Clock::time_point now);
  void bill(const hl_reading& reading);
  Nanoseconds trap_cost(const Link* link, EventId event);
  bool is_under_debugger(const Link& link);
  void begin_suspension(Link& link, const EventTicket& event, const hl_reading& reading);
  void pay_for_closing(Suspension& suspension, const Link& link);
  void withhold_waits(const Suspension& suspension, Clock::time_point now);
  [[nodiscard]] Clock::time_point end_of(const Suspension& suspension) const;
  void end_suspensions(std::vector<Due> due);
  [[nodiscard]] bool awaits_companion(const LinkedEvent& linked, std::span<const Due> due) const;
  bool end_suspension(Suspension& suspension, Link& link);
  void free_children(Clock::time_point now);
  void keep_house(Clock::time_point now);
  void note_gaps(const Suspension& suspension, const Link& link, Clock::time_point until);
  void note_gap(const Suspension& suspension, const Subject& subject, Clock::time_point until);
  void tell_stream(const Suspension& suspension, const Subject& subject,
                   Clock::time_point until) const;
  void note_failure(const Link& link, const EventRule& event, const std::string& text,
                    Code code = Code::attach_failed);
  void drop_cut_spans(const Suspension& suspension, const Subject& subject) const;
  [[nodiscard]] std::vector<const Subject*> subjects_on(const Link& link,
                                                        const EventRule& event) const;

  Budget budget_;
  const SourceContext& context_;
  const Catalog& catalog_;
  const Linker& linker_;
  Closer& closer_;
  const std::map<int, ProcessLinks>& processes_;
  Meter meter_;
  std::optional<TrapCost> trap_;  // measured when it is first needed
  std::map<int, Payer> payers_;
  std::map<int, Account> left_by_children_;  // by the parent
  std::list<Suspension> suspensions_;
  std::map<std::uint64_t, Marks> marks_;  // by the subject's order
  std::set<int> forkers_;
  int last_debugged_ = 0;
  Clock::time_point started_ = Clock::time_point::max();
  Clock::time_point next_deadline_ = Clock::time_point::max();
  Clock::time_point next_housekeeping_;
  Clock::time_point next_freeing_;
};

}  // namespace hookline
