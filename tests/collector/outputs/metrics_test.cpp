#include <fmt/core.h>

#include <cmath>
#include <random>

#include "cli/serve/listener.h"
#include "outputs/metrics/ledger.h"
#include "outputs/metrics/prometheus.h"
#include "support.h"

namespace hookline {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

Observation ticks(std::uint64_t process, std::uint64_t count, Phase phase = Phase::running) {
  Observation seen{process, process, phase, {static_cast<int>(process), "shop", "hookline"}};
  seen.report.rows = {{"app.tick", {}, count}};
  return seen;
}

const Reader curl;
const Reader prometheus = Reader::scraper_with(10s);

// Drives a ledger as `serve` does, on a clock of its own.
struct Books {
  explicit Books(LedgerSettings settings = {}) : ledger{std::move(settings)} {}

  Metrics read(const std::vector<Observation>& alive, Nanoseconds later = 1s,
               const Reader& reader = curl) {
    now += later;
    for (const Observation& seen : alive) ledger.account(seen, now);
    ledger.settle(now);
    return ledger.read(reader, now);
  }

  std::string text(const std::vector<Observation>& alive, Nanoseconds later = 1s,
                   const Reader& reader = curl) {
    return render_prometheus(read(alive, later, reader));
  }

  void end(const Observation& seen) { ledger.account(seen, now += 1ms); }

  Ledger ledger;
  Clock::time_point now{1h};
};

TEST(Samples, AFieldThatClashesGetsAPrefixAndANameIsMadeValid) {
  Observation seen = ticks(7, 0);
  seen.report.rows = {
      {"a-b.c", {{"pid", "1"}, {"field_pid", "2"}, {"le", "3"}, {"__x", "4"}, {"y", ""}}, 5}};
  EXPECT_THAT(
      Books{}.text({seen}),
      HasSubstr(R"(hookline_a_b_c_total{pid="7",command="shop",runtime="hookline",field___x="4",)"
                R"(field_field_pid="2",field_le="3",field_pid="1"} 5)"));
}

TEST(Samples, AnAmountNamedTotalHasAnOtlpNameThatPrometheusKeepsApartFromTheCount) {
  Observation seen = ticks(7, 2);
  seen.report.rows[0].sums = {{"total", 30}, {"tax_total", 4}};
  std::map<std::string, std::string> renamed;
  for (const Metric& metric : Books{}.read({seen})) {
    if (!metric.otlp_name.empty()) renamed[metric.name] = metric.otlp_name;
  }
  EXPECT_THAT(renamed, testing::ElementsAre(testing::Pair("hookline_app_tick_total_total",
                                                          "hookline_app_tick_totals_total")));
}

TEST(Samples, ABucketIncludesItsBoundAndTheTextIsCumulative) {
  Observation seen = ticks(7, 0);
  seen.report.rows = {{"gc_pause",
                       {},
                       9,
                       Durations{1'500'000'000, 0, {{10'000, 1}, {10'001, 2}, {UINT64_MAX, 4}}}}};
  const std::string text = Books{}.text({seen});
  for (const char* line : {"le=\"1e-05\"} 1\n", "le=\"2.5e-05\"} 3\n", "le=\"10\"} 3\n",
                           "le=\"+Inf\"} 7\n", "\"} 1.5\n", "hookline\"} 7\n"})
    EXPECT_THAT(text, HasSubstr(line));
}

// A receiver counts a series' first value only if its start lies in the window of the query.
TEST(Samples, ALateSeriesStartsWhenItWasLastMissingAndNotWithItsProcess) {
  Books books;
  Observation seen = ticks(7, 1);
  seen.report.seconds = 3600;
  const WallClock::time_point before = WallClock::now();
  const WallClock::time_point first = books.read({seen}).at(0).points.at(0).since;
  EXPECT_LT(first, before - 59min);
  seen.report.rows.push_back({"app.tick", {{"who", "late"}}, 50});
  const Metrics metrics = books.read({seen});
  EXPECT_EQ(metrics.at(0).points.at(0).since, first);
  EXPECT_GE(metrics.at(0).points.at(1).since, before);
}

// A process whose methods each take a microsecond a call, unless they are told otherwise.
struct Caller {
  void call(const std::string& method, std::uint64_t calls, std::uint64_t each_ns = 1000) {
    Row& row = rows.try_emplace(method, Row{"method", {{"method", method}}}).first->second;
    row.add({"method", {}, calls, Durations{calls * each_ns, 0, {}}, {}, calls * each_ns});
    made += calls;
  }

  [[nodiscard]] Observation seen(std::uint64_t process = 7) const {
    Observation seen = ticks(process, 0);
    for (const auto& [method, row] : rows) seen.report.rows.push_back(row);
    return seen;
  }

  std::map<std::string, Row> rows;
  std::uint64_t made = 0;
};

std::map<Labels, double> values_of(const Metrics& metrics, const std::string& name) {
  std::map<Labels, double> values;
  for (const Metric& metric : metrics) {
    for (const Point& point : metric.points) {
      if (metric.name == name) values[point.labels] += point.value;
    }
  }
  return values;
}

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

// Adds up increases as Prometheus does: a first sample counts for nothing, and a fall is a reset.
struct Storage {
  void take(const Metrics& metrics) {
    for (const Metric& metric : metrics) {
      for (const Point& point : metric.points) {
        if (std::ranges::count(point.labels, "retired", &Labels::value_type::first) != 0) continue;
        double& before = last.try_emplace({metric.name, *point.process, point.labels}, point.value)
                             .first->second;
        increases[metric.name] += point.value - (point.value < before ? 0 : before);
        before = point.value;
      }
    }
  }

  std::map<std::tuple<std::string, Labels, Labels>, double> last;
  std::map<std::string, double> increases;
};

// Processes come and go under three PIDs, with new labels and methods that keep displacing others.
TEST(Ledger, EveryScraperHasTheWholeIncreaseWhateverTheLinger) {
  constexpr std::array intervals{5, 15, 15, 60};
  for (unsigned seed = 0; seed < 6; ++seed) {
    std::mt19937 random{seed};
    Books books{{.linger = seed % 2 == 0 ? 1ms : 5min, .max_process_series = 30}};
    std::array<Storage, intervals.size()> storages;
    std::map<int, std::pair<std::uint64_t, Caller>> callers;
    double calls = 0;
    for (int second = 0; second < 2000; ++second) {
      const int pid = 1 + static_cast<int>(random() % 3);
      const auto seen_of = [&](int number) {
        Observation seen = callers[number].second.seen(callers[number].first);
        seen.report.pid = number;
        return seen;
      };
      if (second > 60 && second < 500) {
        callers.try_emplace(pid, second, Caller{})
            .first->second.second.call(
                std::to_string(random() % 3 + static_cast<unsigned long>(second / 40 % 4) * 3), 50);
        calls += 50;
      }
      if (callers.contains(pid) && random() % 60 == 0) {
        Observation last = seen_of(pid);
        last.phase = Phase::ended;
        books.end(last);
        callers.erase(pid);
      }
      books.now += 1s;
      for (size_t at = 0; at < intervals.size(); ++at) {
        if ((second + 7 * at) % intervals.at(at) != 0) continue;
        std::vector<Observation> alive;
        alive.reserve(callers.size());
        for (const auto& [number, caller] : callers) alive.push_back(seen_of(number));
        storages.at(at).take(books.read(alive, 1ms, prometheus));
      }
    }
    for (Storage& storage : storages)
      EXPECT_EQ(storage.increases["hookline_method_calls_total"], calls) << seed;
    EXPECT_EQ(books.ledger.series(), 0);
  }
}

TEST(Ledger, ALoneScraperHasTheWholeIncreaseHoweverSlowItIs) {
  Books books{{.linger = 1s}};
  Storage storage;
  storage.take(books.read({}, 1s, prometheus));
  books.end(ticks(1, 500, Phase::ended));
  for (int scrape = 0; scrape < 3; ++scrape) storage.take(books.read({}, 4min, prometheus));
  EXPECT_EQ(storage.increases["hookline_app_tick_total"], 500);
  EXPECT_EQ(books.ledger.series(), 0);
}

TEST(Ledger, TheFirstScrapeDoesNotPutAnOldSeriesIntoOneStep) {
  Books books;
  books.read({ticks(1, 500)});
  EXPECT_THAT(books.text({ticks(1, 500)}, 1h, prometheus), HasSubstr("} 500"));
}

TEST(Ledger, AnEndedProcessStaysUntilAPushHasDeliveredIt) {
  const Reader pusher{Reader::pusher, 1min};
  Books books{{.linger = 1s}};
  books.read({}, 1s, pusher);
  books.ledger.confirm_push();
  books.end(ticks(1, 42, Phase::ended));
  for (int push = 0; push < 3; ++push) EXPECT_THAT(books.text({}, 1min, pusher), HasSubstr("} 42"));
  books.ledger.confirm_push();
  EXPECT_EQ(books.text({}), "");
}

TEST(Ledger, AReaderThatNeverComesBackHoldsNothingForLong) {
  Books books;
  books.read({ticks(1, 1)}, 1s, prometheus);
  books.end(ticks(1, 42, Phase::ended));
  EXPECT_THAT(books.text({}, 299s), HasSubstr("} 42"));
  EXPECT_EQ(books.text({}, 2s), "");
}

TEST(Readers, AScrapersIntervalIsBoundedFromAnyTimeout) {
  using Seconds = std::chrono::duration<double>;
  for (const auto& [timeout, interval] : std::vector<std::pair<double, Nanoseconds>>{
           {0.5, 6s}, {10, 60s}, {120, 120s}, {1e300, 5min}, {-1, 60s}, {NAN, 60s}})
    EXPECT_EQ(Reader::scraper_with(Seconds{timeout}).interval, interval) << timeout;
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

TEST(Samples, PolledFiguresAreCountersAndFeedNoHistogram) {
  Observation seen = ticks(7, 0);
  seen.report.rows = {{"gc", {{"collector", "Copy"}}, 4, Durations{1'500'000'000, 0, {}}}};
  seen.report.rows[0].source = RowSource::counter;
  seen.report.polled_stopped_ns = 1'750'000'000;
  const Metrics metrics = Books{}.read({seen});
  using Values = std::map<Labels, double>;
  EXPECT_EQ(values_of(metrics, "hookline_gc_total"), (Values{{{{"collector", "Copy"}}, 4}}));
  EXPECT_EQ(values_of(metrics, "hookline_gc_seconds_total"),
            (Values{{{{"collector", "Copy"}}, 1.5}}));
  EXPECT_EQ(values_of(metrics, "hookline_stopped_seconds_total").at({}), 1.75);
  EXPECT_THAT(render_prometheus(metrics), Not(HasSubstr("duration_seconds")));
}

Observation with_threads(std::uint64_t process, std::int64_t threads,
                         Phase phase = Phase::running) {
  Observation seen = ticks(process, 0, phase);
  seen.report.gauges = {{"threads", {}, threads, 1, 99}};
  return seen;
}

TEST(Samples, AGaugeNeverTakesANameThatAnotherTypeCanHave) {
  Observation seen = ticks(7, 1);
  seen.report.gauges = {{"app.tick_total"}, {"app.row_count"}, {"collector.series"}};
  const std::string text = Books{}.text({seen});
  for (const char* type : {"app_tick_total counter", "app_tick_total_value gauge",
                           "app_row_count gauge", "collector_series_value gauge"})
    EXPECT_THAT(text, HasSubstr(fmt::format("# TYPE hookline_{}\n", type)));
}

TEST(Ledger, AGaugeIsTrueFromItsFirstScrapeAndGoesAtOnce) {
  Books books;
  const auto threads = [&books](const std::vector<Observation>& alive) {
    return values_of(books.read(alive, 1s, prometheus), "hookline_threads");
  };
  EXPECT_TRUE(threads({ticks(7, 0)}).empty());
  const size_t without = books.ledger.series();
  EXPECT_EQ(threads({with_threads(7, 12)}).at({}), 12);
  EXPECT_EQ(books.ledger.series(), without + 1);
  EXPECT_EQ(threads({with_threads(7, -3)}).at({}), -3);
  EXPECT_TRUE(threads({ticks(7, 0)}).empty());
  EXPECT_EQ(books.ledger.series(), without);
  threads({with_threads(7, 5)});
  EXPECT_TRUE(threads({with_threads(7, 5, Phase::replaced)}).empty());
  threads({with_threads(7, 5)});
  books.end(with_threads(7, 5, Phase::ended));
  EXPECT_TRUE(values_of(books.ledger.read(curl, books.now), "hookline_threads").empty());

  Observation reuses_the_pid = with_threads(8, 20);
  reuses_the_pid.report.pid = 7;
  EXPECT_EQ(threads({reuses_the_pid}).at({}), 20);
}

TEST(Ledger, AGroupsGaugeIsTheSumOfItsRunningMembers) {
  Books books{{.identity = {labels_dropped_by({"command"}), {}}}};
  const std::string series = R"(hookline_threads{command="shop",runtime="hookline"} )";
  EXPECT_THAT(books.text({with_threads(1, 10), with_threads(2, 7)}), HasSubstr(series + "17\n"));
  books.end(with_threads(1, 10, Phase::ended));
  EXPECT_THAT(books.text({with_threads(2, 8)}), HasSubstr(series + "8\n"));
}

TEST(Ledger, GaugesPastTheirShareOfTheCapAreLostReadings) {
  Books books{{.max_process_series = 20}};
  Observation seen = with_threads(7, 12);
  for (int id = 0; id < 8; ++id)
    seen.report.gauges.push_back({"a.b", {{"id", std::to_string(id)}}, 1});
  const Metrics metrics = books.read({seen});
  EXPECT_EQ(values_of(metrics, "hookline_a_b").size(), 5);
  EXPECT_EQ(values_of(metrics, "hookline_threads").at({}), 12);
  EXPECT_EQ(values_of(metrics, "hookline_app_tick_total").at({}), 0);
  EXPECT_EQ(values_of(metrics, "hookline_lost_events_total").at({{"reason", "series_full"}}), 3);
}

TEST(Identity, ASidecarNamesOnlyTheProcessesOfItsOwnPod) {
  const Identity identity{{"pid", "command"}, {"web-0", "shop", "ours"}};
  Observation seen = ticks(1, 0);
  EXPECT_EQ(identity.labels_of(seen), (Labels{{"runtime", "hookline"},
                                              {"pod_uid", "ours"},
                                              {"k8s_pod", "web-0"},
                                              {"k8s_namespace", "shop"}}));
  seen.pod_uid = "theirs";
  EXPECT_EQ(identity.labels_of(seen), (Labels{{"runtime", "hookline"}, {"pod_uid", "theirs"}}));
}

TEST(ListenAddress, TakesEachFormAndRefusesTheRest) {
  EXPECT_EQ(parse_listen_address("9000"), (ListenAddress{"127.0.0.1", "9000"}));
  EXPECT_EQ(parse_listen_address(":9000"), (ListenAddress{"", "9000"}));
  EXPECT_EQ(parse_listen_address("[::1]:9000"), (ListenAddress{"::1", "9000"}));
  EXPECT_EQ(parse_listen_address("[10.0.0.1]:9000"), (ListenAddress{"10.0.0.1", "9000"}));
  for (const char* text : {"", "localhost", "[]:1", "[::1]", "http://a:1", "a:-1", "a:65536"})
    EXPECT_THAT(error_of([text] { parse_listen_address(text); }), HasSubstr("not an address"));
}

}  // namespace
}  // namespace hookline
