// Each scraper and each push gets the whole increase.
#include <cmath>
#include <random>

#include "books.h"
#include "support.h"

namespace hookline {
namespace {

using namespace metrics_test;
using testing::HasSubstr;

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

}  // namespace
}  // namespace hookline
