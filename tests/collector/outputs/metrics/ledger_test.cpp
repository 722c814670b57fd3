// No counter falls, and what finds no room is counted as lost.
#include <fmt/core.h>

#include <random>

#include "books.h"
#include "support.h"

namespace hookline {
namespace {

using namespace metrics_test;
using testing::HasSubstr;
using testing::Not;

TEST(Ledger, TheBusiestMethodsByCallsOrBySelfTimeHaveSeries) {
  Books books{{.max_process_series = 12}};
  Caller caller;
  for (int method = 0; method < 100; ++method) caller.call(std::to_string(method), 10);
  caller.call("often", 5000);
  caller.call("slow", 1, 9'000'000);
  EXPECT_EQ(values_of(books.read({caller.seen()}), "hookline_method_calls_total"),
            (std::map<Labels, double>{{{{"method", "often"}}, 5000},
                                      {{{"method", "slow"}}, 1},
                                      {{{"overflow", "true"}}, 1000}}));
}

TEST(Ledger, AsTheBusyMethodsChangeNoSeriesFallsAndTheSumIsExact) {
  Books books{{.max_process_series = 60}};
  Caller caller;
  std::mt19937 random{3};
  std::map<Labels, double> highest;
  for (int round = 0; round < 400; ++round) {
    const std::string busy = std::to_string(random() % 30);
    caller.call(busy, 100'000);
    for (int other = 0; other < 20; ++other) caller.call(std::to_string(random() % 500), 3);
    double sum = 0;
    bool has_busy = false;
    for (const auto& [labels, value] :
         values_of(books.read({caller.seen()}, 15s), "hookline_method_calls_total")) {
      ASSERT_GE(value, std::exchange(highest[labels], value));
      sum += value;
      has_busy = has_busy || labels.at(0).second == busy;
    }
    ASSERT_EQ(sum, caller.made);
    ASSERT_TRUE(has_busy);
    ASSERT_LE(books.ledger.series(), 60);
  }
  EXPECT_GT(highest.size(), 30);
}

TEST(Ledger, MethodsThatAreAboutAsBusyDoNotTakeTurns) {
  Books books{{.max_process_series = 60}};
  Caller caller;
  std::mt19937 random{3};
  std::set<Labels> shown;
  for (int round = 0; round < 100; ++round) {
    for (int method = 0; method < 40; ++method)
      caller.call(std::to_string(method), 100 + random() % 90);
    for (const auto& [labels, value] :
         values_of(books.read({caller.seen()}, 15s), "hookline_method_calls_total"))
      shown.insert(labels);
  }
  EXPECT_EQ(shown.size(), 10 + 1);
}

TEST(Ledger, MethodsLeaveRoomForAnEventThatComesLater) {
  Books books{{.max_process_series = 100}};
  Caller caller;
  for (int method = 0; method < 100; ++method) caller.call(std::to_string(method), 1);
  books.read({caller.seen()});
  Observation seen = caller.seen();
  seen.report.rows.push_back({"gc", {{"collector", "full"}}, 1, Durations{5, 5, {{5, 1}}}});
  EXPECT_THAT(books.text({seen}), HasSubstr(R"(collector="full"} 1)"));
}

TEST(Ledger, AnEstimateThatDipsIsNotCountedAgainAsItRecovers) {
  Books books;
  Caller caller;
  caller.call("a", 1);
  for (const auto& [estimate, shown] : {std::pair{4, 4.0}, {3, 4}, {5, 5}}) {
    caller.rows["a"].self_ns = estimate * 1'000'000'000ULL;
    EXPECT_EQ(values_of(books.read({caller.seen()}), "hookline_method_self_seconds_total"),
              (std::map<Labels, double>{{{{"method", "a"}}, shown}}));
  }
}

TEST(Ledger, AGovernedEventHasAGaugeThatCanFall) {
  Books books;
  Observation seen = ticks(7, 1);
  EXPECT_THAT(books.text({seen}), Not(HasSubstr("observed_fraction")));
  for (const double fraction : {0.5, 0.25}) {
    seen.report.rows[0].observed_fraction = fraction;
    EXPECT_THAT(books.text({seen}),
                HasSubstr(fmt::format(R"(runtime="hookline",event="app.tick"}} {})", fraction)));
  }
}

TEST(Ledger, ASumThatFallsIsItsCounterLessItsShortfall) {
  Books books;
  Observation seen = ticks(1, 1);
  for (const auto& [sum, counter] : {std::pair{-5, 0}, {50, 50}, {20, 50}, {60, 60}}) {
    seen.report.rows[0].sums["bytes"] = sum;
    const Metrics metrics = books.read({seen});
    EXPECT_EQ(values_of(metrics, "hookline_app_tick_bytes_total").at({}), counter);
    EXPECT_EQ(values_of(metrics, "hookline_app_tick_bytes_shortfall").at({}), counter - sum);
  }
}

TEST(Ledger, ANoticeOfMissedEventsIsOneLossOfItsCommand) {
  for (const char* code : {"attach_failed", "code_copied", "foreign_breakpoint"}) {
    Books books;
    std::vector alive{ticks(1, 0), ticks(2, 0)};
    for (Observation& seen : alive) seen.notices = {{seen.report.pid, NoticeCode::named(code), ""}};
    books.read(alive);
    EXPECT_THAT(
        books.text(alive),
        HasSubstr(fmt::format(
            R"(lost_events_total{{command="shop",runtime="hookline",reason="{}"}} 2)", code)));
  }
}

TEST(Ledger, ALateAttachIsALossOnlyInAShortLife) {
  Books books;
  std::uint64_t process = 0;
  for (const auto& [seconds, forked] :
       {std::pair{0.01, true}, {0.02, true}, {0.01, false}, {60, true}}) {
    Observation seen = ticks(++process, 0, Phase::ended);
    seen.report.seconds = seconds;
    seen.forked = forked;
    seen.notices = {{seen.report.pid, Code::late_attach, ""}};
    books.end(seen);
  }
  auto losses = values_of(books.read({}), "hookline_lost_events_total");
  std::erase_if(losses, [](const auto& entry) { return entry.second == 0; });
  EXPECT_EQ(losses, (std::map<Labels, double>{{{{"reason", "short_fork"}}, 2},
                                              {{{"reason", "short_process"}}, 1}}));
}

TEST(Ledger, ARuntimeThatWasReplacedGoesAndComesBackWithWhatItHasGained) {
  Books books{{.linger = 10s}};
  books.read({ticks(1, 5)});
  EXPECT_THAT(books.text({ticks(1, 8, Phase::replaced)}), HasSubstr("} 8"));
  EXPECT_EQ(books.text({ticks(1, 8, Phase::replaced)}, 11s), "");
  EXPECT_THAT(books.text({ticks(1, 11)}), HasSubstr("} 3"));
}

TEST(Ledger, ANoticeIsThereWhileItHolds) {
  Books books;
  Observation seen = ticks(1, 0);
  seen.notices = {{1, Code::switch_off, ""}};
  EXPECT_THAT(books.text({seen}), HasSubstr("code=\"switch_off\"} 1"));
  EXPECT_THAT(books.text({ticks(1, 0)}), Not(HasSubstr("switch_off")));
}

TEST(Ledger, UnreadProcessesPastTheLimitAddUpInTheOverflowSeries) {
  Books books;
  for (std::uint64_t process = 1; process <= 10'000; ++process)
    books.end(ticks(process, 2, Phase::ended));
  const Metrics metrics = books.read({});
  EXPECT_EQ(metrics.at(0).points.size(), Ledger::max_ended + 1);
  EXPECT_THAT(render_prometheus(metrics),
              HasSubstr("hookline_app_tick_total{overflow=\"true\"} 18000\n"));
}

TEST(Ledger, UnderAnyCapsNoSeriesFallsOrRepeatsAndReportedPlusLostEqualsFired) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    std::mt19937 random{seed};
    LedgerSettings settings{{labels_dropped_by(seed % 2 == 0 ? std::vector<std::string>{"command"}
                                                             : std::vector<std::string>{}),
                             {}},
                            24h,
                            1 + random() % 300,
                            1 + random() % 60};
    const size_t cap = settings.max_series;
    Books books{std::move(settings)};
    std::vector<Observation> alive;
    std::map<std::string, double> before;
    double fired = 0;
    for (std::uint64_t round = 1; round <= 25; ++round) {
      alive.push_back(ticks(round, 0));
      for (Observation& seen : alive) {
        const std::string name = fmt::format("app.e{}", random() % 3);
        seen.report.rows.push_back({name, {{"who", std::to_string(random() % 30)}}, random() % 9});
        fired += static_cast<double>(seen.report.rows.back().count);
      }
      if (random() % 2 == 0) {
        alive.front().phase = Phase::ended;
        books.end(alive.front());
        alive.erase(alive.begin());
      }
      std::map<std::string, double> now;
      double total = 0;
      size_t ordinary = 0;
      for (const Metric& metric : books.read(alive)) {
        for (const Point& point : metric.points) {
          ASSERT_TRUE(now.emplace(metric.name + testing::PrintToString(
                                                    std::pair{*point.process, point.labels}),
                                  point.value)
                          .second);
          total += point.value;
          if (point.process->front().first != "overflow") ++ordinary;
        }
      }
      ASSERT_EQ(total, fired) << seed;
      ASSERT_LE(ordinary, cap) << seed;
      for (const auto& [series, value] : before) ASSERT_GE(now.at(series), value) << seed;
      before = std::move(now);
    }
  }
}

TEST(Ledger, MetricsPastEveryCapAreCountedAsLost) {
  Observation seen = ticks(1, 0);
  seen.report.rows.clear();
  for (size_t event = 0; event < Ledger::max_overflow_series + 7; ++event)
    seen.report.rows.push_back({fmt::format("app.e{}", event), {}, 3});
  EXPECT_THAT(Books{{.max_series = 1}}.text({seen}), HasSubstr("reason=\"series_full\"} 21\n"));
}

}  // namespace
}  // namespace hookline
