// The governor's policy for one process: when an event must be suspended, and when it may be
// watched again.
//
// The balance is time that the process may still spend in probes. It fills at the budget's rate, up
// to the credit. An overdraft is paid back in full, so the budget holds however late a link closes.
#pragma once

#include <map>

#include "base/time.h"
#include "kernel/counters.h"
#include "sources/budget.h"

namespace hookline {

class Account {
 public:
  Account(Budget budget, Clock::time_point now);

  // For hits of an event that can be suspended.
  void charge(EventId event, Nanoseconds cost, Clock::time_point now);

  // For hits of one that is never sampled. Those leave the others a tenth of the budget.
  void charge_exempt(Nanoseconds cost, Clock::time_point now);

  // For taking probes out and putting them back.
  void charge_switching(Nanoseconds cost, Clock::time_point now);

  // Time spent waiting for a core earns nothing, or a process that gets half a core would be slowed
  // by twice the budget.
  void withhold(Nanoseconds waited, Clock::time_point now);

  // When the balance is spent, all must be suspended but the lightest events, which together take
  // at most a quarter of the budget.
  [[nodiscard]] bool must_suspend(EventId event) const;

  // When the balance will pay for a sampling window, if nothing is charged until then.
  [[nodiscard]] Clock::time_point next_window() const;
  void begin_window();

  // Lately, and by themselves.
  [[nodiscard]] bool exempt_events_exceed_budget() const { return exempt_load_ > credit_; }

  // For the process that takes this one's place. It gets no new credit, and a debt of that much at
  // most.
  [[nodiscard]] Account successor() const;

  // Whether a new account would do as well.
  [[nodiscard]] bool is_idle(Clock::time_point now) const;

 private:
  void advance(Clock::time_point now);
  [[nodiscard]] double price_of_window() const;

  // Amounts are in seconds. A load is a sum of costs that fades, at such a pace that a load equal
  // to the credit stands for the whole budget.
  Budget budget_;
  double credit_;
  double balance_ = credit_;
  std::map<EventId, double> loads_;
  double exempt_load_ = 0;
  double switching_ = 0;  // since the last window began
  unsigned windows_ = 0;
  Clock::time_point updated_;
};

}  // namespace hookline
