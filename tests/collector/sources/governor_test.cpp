#include <gmock/gmock.h>

#include <algorithm>

#include "base/error.h"
#include "sources/uprobe/governor/account.h"
#include "sources/uprobe/governor/bill.h"
#include "sources/uprobe/governor/marks.h"

namespace hookline {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr Clock::time_point epoch{1h};

// One event of a process that obeys its account.
struct Load {
  EventId event;
  double cores;  // that its probes keep busy while they are in
  bool is_exempt = false;
  Nanoseconds closing_delay = 0ns;
  std::optional<Clock::time_point> suspended_since{};
  Nanoseconds spent = 0ns;
  unsigned rests = 0;

  [[nodiscard]] double share_of(Nanoseconds time) const {
    return seconds_of(spent) / seconds_of(time);
  }
};

struct Simulation {
  Budget budget;
  std::vector<Load> loads;
  Nanoseconds switching = 0ns;
  Clock::time_point now = epoch;
  Account account{budget, now};
  Nanoseconds spent_switching = 0ns;

  void run(Nanoseconds time) {
    for (const Clock::time_point end = now + time; now < end; now += step) {
      for (Load& load : loads) fire(load);
      if (now >= account.next_window()) wake();
    }
  }

  static constexpr Nanoseconds step = 1ms;

  void fire(Load& load) {
    if (load.suspended_since && now > *load.suspended_since + load.closing_delay) return;
    const auto cost = std::chrono::round<Nanoseconds>(step * load.cores);
    load.spent += cost;
    if (load.is_exempt) return account.charge_exempt(cost, now);
    account.charge(load.event, cost, now);
    if (load.suspended_since || !account.must_suspend(load.event)) return;
    load.suspended_since = now;
    ++load.rests;
  }

  void wake() {
    if (std::ranges::none_of(loads, [](const Load& load) { return !!load.suspended_since; }))
      return;
    for (Load& load : loads) load.suspended_since.reset();
    account.begin_window();
    account.charge_switching(switching, now);
    spent_switching += switching;
  }
};

TEST(Budget, IsAPercentageOrOff) {
  EXPECT_EQ(parse_budget("2%"), 0.02);
  EXPECT_EQ(parse_budget("0.5%"), 0.005);
  EXPECT_EQ(parse_budget("100%"), 1.0);
  EXPECT_EQ(parse_budget("off"), std::nullopt);
  for (const char* text : {"", "%", "2", "2 %", "2%%", "1e1%", "2,5%", "OFF", "0%", "-1%", "0.001%",
                           "101%", "nan%", "inf%"})
    EXPECT_THROW(parse_budget(text), UsageError) << text;
}

TEST(Account, ALoadWithinTheBudgetNeverRests) {
  Simulation process{0.02, {{1, 0.012}, {2, 0.007}}};
  process.run(10min);
  EXPECT_EQ(process.loads[0].rests + process.loads[1].rests, 0);
}

TEST(Account, AnyLoadIsHeldToTheBudgetAndGetsAllOfIt) {
  for (const Budget budget : {0.002, 0.02, 0.3}) {
    for (const double cores : {0.5, 1.0, 64.0}) {
      Simulation process{budget, {{1, cores}}};
      process.run(20min);
      EXPECT_NEAR(process.loads[0].share_of(20min), budget, 0.05 * budget) << cores;
    }
  }
}

TEST(Account, AnHourOfCalmEarnsNoMoreThanTheCredit) {
  Simulation process{0.02, {{1, 0.001}}};
  process.run(1h);
  process.loads[0] = {1, 1.0};
  process.run(35ms);
  EXPECT_EQ(process.loads[0].rests, 0);
  process.run(200ms);
  EXPECT_LE(process.loads[0].spent, 42ms);
}

TEST(Account, ALinkThatIsSlowToCloseIsPaidForWithLongerRests) {
  Simulation process{0.02, {{.event = 1, .cores = 1.0, .closing_delay = 300ms}}};
  process.run(20min);
  EXPECT_NEAR(process.loads[0].share_of(20min), 0.02, 0.001);
}

TEST(Account, SwitchingIsPartOfTheBudgetAndMakesSpellsLonger) {
  Simulation cheap{0.02, {{1, 1.0}}, 100us};
  Simulation dear{0.02, {{1, 1.0}}, 8ms};
  cheap.run(10min);
  dear.run(10min);
  EXPECT_NEAR(seconds_of(dear.loads[0].spent + dear.spent_switching), 0.02 * 600, 0.1);
  EXPECT_LT(dear.spent_switching, dear.loads[0].spent / 2);
  EXPECT_LT(dear.loads[0].rests, cheap.loads[0].rests / 2);
}

TEST(Account, ALightEventIsNotSampledBesideAHeavyOne) {
  Simulation process{0.02, {{1, 1.0}, {2, 0.004}}};
  process.run(10min);
  EXPECT_EQ(process.loads[1].rests, 0);
  EXPECT_NEAR(process.loads[0].share_of(10min), 0.016, 0.0005);
}

TEST(Account, ManyLightEventsCannotAddUpPastTheBudget) {
  Simulation process{0.02, {}};
  for (EventId event = 0; event < 30; ++event)
    process.loads.push_back({event, 0.002 + event / 1e5});
  process.run(1min);
  double total = 0;
  for (const Load& load : process.loads) total += load.share_of(1min);
  EXPECT_NEAR(total, 0.02, 0.001);
}

TEST(Account, ExemptEventsTakeTheirPartOfTheBudgetFirst) {
  Simulation process{0.02, {{1, 1.0}, {2, 0.015, true}}};
  process.run(10min);
  EXPECT_NEAR(process.loads[0].share_of(10min), 0.005, 0.0005);
  EXPECT_FALSE(process.account.exempt_events_exceed_budget());
}

TEST(Account, ExemptEventsOverTheBudgetAreNoticedAndLeaveATenth) {
  Simulation process{0.02, {{1, 1.0}, {2, 0.1, true}}};
  process.run(10min);
  EXPECT_NEAR(process.loads[0].share_of(10min), 0.002, 0.0005);
  EXPECT_TRUE(process.account.exempt_events_exceed_budget());
  process.loads[1].cores = 0;
  process.run(10s);
  EXPECT_FALSE(process.account.exempt_events_exceed_budget());
}

TEST(Account, AProcessThatGetsHalfACoreGetsHalfTheBudget) {
  Simulation process{0.02, {{1, 0.5}}};
  for (int turn = 0; turn < 6000; ++turn) {
    process.run(100ms);
    process.account.withhold(50ms, process.now);
  }
  EXPECT_NEAR(process.loads[0].share_of(10min), 0.01, 0.0005);
}

TEST(Account, ADebtIsNotForgotten) {
  Account account{0.02, epoch};
  account.charge(1, 1s, epoch);
  EXPECT_FALSE(account.is_idle(epoch + 45s));
  EXPECT_TRUE(account.is_idle(epoch + 2min));
}

TEST(Account, ASuccessorGetsNoCreditAndOnlyASmallDebt) {
  Account account{0.02, epoch};
  account.charge(1, 1min, epoch);
  const Account next = account.successor();
  EXPECT_TRUE(next.must_suspend(1));
  EXPECT_GT(next.next_window(), epoch + 2s);
  EXPECT_LT(next.next_window(), epoch + 3s);
}

hl_reading reading_at(Nanoseconds time, Nanoseconds elapsed, Nanoseconds work) {
  return {.time_ns = static_cast<__u64>(time.count()),
          .elapsed_ns = static_cast<__u64>(elapsed.count()),
          .work_ns = static_cast<__u64>(work.count()),
          .hits = 500,
          .pid = 1,
          .thread = 1,
          .link = 0,
          .event = 0};
}

TEST(Bill, HitsCostTheirTrapAndWorkButNoMoreThanTheTimeThatPassed) {
  EXPECT_GE(Bill{}.add(reading_at(1s, 1s, 400ns), 600ns), 500 * 1us);
  EXPECT_LE(Bill{}.add(reading_at(1s, 1s, 400ns), 600ns), 500 * 2us);
  EXPECT_EQ(Bill{}.add(reading_at(1s, 450us, 400ns), 600ns), 450us);
}

TEST(Bill, OneInterruptedHitIsNoRuleButManySlowOnesAre) {
  Bill bill;
  EXPECT_LT(bill.add(reading_at(1s, 1s, 100us), 600ns), 500 * 5us);
  for (int round = 0; round < 3; ++round) bill.add(reading_at(1s, 1s, 100us), 600ns);
  EXPECT_GT(bill.add(reading_at(1s, 1s, 100us), 600ns), 500 * 100us);
}

TEST(Bill, IntensityCountsTheCoresThatTrap) {
  Bill bill;
  for (int round = 0; round < 100; ++round) bill.add(reading_at(round * 125us, 500us, 1us), 1us);
  EXPECT_NEAR(bill.intensity(), 4, 0.01);
}

TEST(Gap, CountsEachMomentOnce) {
  Gap gap;
  gap.add(epoch, epoch + 1s);
  gap.add(epoch, epoch + 3s);
  gap.add(epoch + 1s, epoch + 2s);
  gap.add(epoch + 10s, epoch + 11s);
  EXPECT_EQ(gap.length(), 4s);
}

TEST(Marks, EveryRowOfASampledEventHasItsFractionAndKeepsItsCount) {
  Observation seen;
  seen.report.seconds = 10;
  seen.report.rows = {{"gc", {}, 5}, {"method", {{"method", "a"}}, 7}, {"method", {}, 9}};
  GapsByEvent gaps;
  gaps["method"].add(epoch, epoch + 7500ms);
  mark_partly_observed(seen, gaps, 0.005);
  const std::vector<Row>& rows = seen.report.rows;
  EXPECT_EQ(rows[0].observed_fraction, std::nullopt);
  EXPECT_EQ(rows[1].observed_fraction, 0.25);
  EXPECT_EQ(rows[2].observed_fraction, 0.25);
  EXPECT_EQ(rows[1].count, 7);
  ASSERT_EQ(seen.notices.size(), 1);
  EXPECT_THAT(seen.notices[0].text, HasSubstr("--max-overhead 0.5%"));
}

TEST(Marks, ASwitchIsKnownToBeOnFromItsEvents) {
  Adapter adapter{"vm"};
  adapter.switches["calls"] = {.variable = "CALLS", .value = "1", .cost = "it is slow"};
  adapter.events.push_back({.runtime = "vm", .name = "method", .switch_name = "calls"});
  Observation seen;
  seen.report.rows = {{"method", {}, 0}};
  tell_of_switch_costs(seen, adapter, {});
  EXPECT_TRUE(seen.notices.empty());
  seen.report.rows[0].count = 1;
  tell_of_switch_costs(seen, adapter, {});
  ASSERT_EQ(seen.notices.size(), 1);
  EXPECT_THAT(seen.notices[0].text, HasSubstr("CALLS=1 is on: it is slow"));
}

}  // namespace
}  // namespace hookline
