// When a gauge has a series, and what a group makes of it.
#include "books.h"
#include "support.h"

namespace hookline {
namespace {

using namespace metrics_test;
using testing::HasSubstr;

Observation with_threads(std::uint64_t process, std::int64_t threads,
                         Phase phase = Phase::running) {
  Observation seen = ticks(process, 0, phase);
  seen.report.gauges = {{"threads", {}, threads, 1, 99}};
  return seen;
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

TEST(Samples, APartWithAnEmptyLabelIsNotAddedToItsWhole) {
  Observation seen = ticks(7, 0);
  seen.report.gauges = {{"heap_used_bytes", {}, 100}, {"heap_used_bytes", {{"pool", ""}}, 40}};
  EXPECT_EQ(values_of(Books{}.read({seen}), "hookline_heap_used_bytes").at({}), 100);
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

}  // namespace
}  // namespace hookline
