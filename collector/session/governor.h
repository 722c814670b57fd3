// Holds the time that each process spends in probes within the budget. It bills the meter's
// readings to the process's account, and takes an event's probes out while that is overdrawn.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "session/target.h"
#include "sources/uprobe/governor/account.h"
#include "sources/uprobe/governor/bill.h"
#include "sources/uprobe/governor/marks.h"
#include "sources/uprobe/governor/meter.h"
#include "sources/uprobe/governor/run_queue.h"
#include "sources/uprobe/links/self_test.h"

namespace hookline {

class Governor {
 public:
  // Throws Error.
  Governor(Budget budget, Tracing& tracing, Closer& closer, const std::map<int, Target>& targets);

  // Call catch_up when the one is readable, or the other has come.
  [[nodiscard]] int descriptor() const { return meter_.descriptor(); }
  [[nodiscard]] Clock::time_point next_deadline() const { return next_deadline_; }
  void catch_up();

  // Rests before this moment leave no gap in the counts.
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

  // Call these before the subjects of a process are observed.
  void settle(const Target& target, Clock::time_point now);
  void on_end(const Target& target, Clock::time_point time);

  void annotate(Observation& seen, const Subject& subject);

  // For a subject that ends with no observation.
  void forget(const Subject& subject) { marks_.erase(subject.order); }

 private:
  // A per-file link has payers outside the scope too.
  struct Payer {
    Account account;
    Bill bill{};
    RunQueueClock run_queue{};  // of the thread whose hit began the last rest
  };

  // One event of one link, while its probes are out.
  struct Rest {
    std::weak_ptr<Link> link;
    EventTicket event;
    Clock::time_point since;
    std::set<int> payers{};
    std::shared_ptr<const Closing> closing{};  // until that is over and paid for
    double intensity = 0;
    Clock::time_point earliest_end{};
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
  void begin_rest(Link& link, const EventTicket& event, const hl_reading& reading);
  void pay_for_closing(Rest& rest, const Link& link);
  void withhold_waits(const Rest& rest, Clock::time_point now);
  [[nodiscard]] Clock::time_point end_of(const Rest& rest) const;
  bool end_rest(Rest& rest, Link& link);
  void free_children(Clock::time_point now);
  void keep_house(Clock::time_point now);
  void note_gaps(const Rest& rest, const Link& link, Clock::time_point until);
  void note_gap(const Rest& rest, const Subject& subject, Clock::time_point until);
  void tell_stream(const Rest& rest, const Subject& subject, Clock::time_point until) const;
  void note_failure(const Link& link, const EventRule& event, const std::string& text,
                    Code code = Code::attach_failed);
  void drop_cut_spans(const Rest& rest, const Subject& subject);
  [[nodiscard]] std::vector<const Subject*> subjects_on(const Link& link,
                                                        const EventRule& event) const;

  Budget budget_;
  Tracing& tracing_;
  Closer& closer_;
  const std::map<int, Target>& targets_;
  Meter meter_;
  std::optional<TrapCost> trap_;  // measured when it is first needed
  std::map<int, Payer> payers_;
  std::map<int, Account> left_by_children_;  // by the parent
  std::list<Rest> rests_;
  std::map<std::uint64_t, Marks> marks_;  // by the subject's order
  std::set<int> forkers_;
  int last_debugged_ = 0;
  Clock::time_point started_ = Clock::time_point::max();
  Clock::time_point next_deadline_ = Clock::time_point::max();
  Clock::time_point next_housekeeping_;
  Clock::time_point next_freeing_;
};

}  // namespace hookline
