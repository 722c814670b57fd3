#include "processes/pace.h"

#include <gtest/gtest.h>

namespace hookline {
namespace {

TEST(Pace, ScansThinOutAfterAChangeAndAGreedyProcessWaits) {
  using namespace std::chrono_literals;
  const Clock::time_point start{1h};
  Pace pace{start + 1h};
  pace.expect_change(start);
  std::vector<long> scans_ms;
  for (int scan = 0; scan < 6; ++scan) {
    scans_ms.push_back((pace.next() - start) / 1ms);
    pace.scanned(pace.next(), 100us, Loads::announced);
  }
  EXPECT_EQ(scans_ms, (std::vector<long>{0, 4, 20, 84, 340, 30'340}));

  Pace greedy{start};
  for (int scan = 0; scan < 1000; ++scan) {
    const Clock::time_point now = greedy.next() + 30ms;
    greedy.scanned(now, 30ms, Loads::announced);
    greedy.expect_change(now);
  }
  EXPECT_NEAR(30 / seconds_of(greedy.next() - start), 0.01, 0.0005);
}

TEST(Pace, DoubleChecksOfHeldProcessesStayUnderOneRateHoweverManyTheyAre) {
  using namespace std::chrono_literals;
  const Clock::time_point now{1h};
  const auto scans_per_second = [&](size_t crowd) {
    Pace pace{now};
    pace.scanned(now, 0ns, Loads::held, crowd);
    return static_cast<double>(crowd) / seconds_of(pace.next() - now);
  };
  EXPECT_NEAR(scans_per_second(1), 2, 0.1);
  EXPECT_DOUBLE_EQ(scans_per_second(2000), 500);
  EXPECT_DOUBLE_EQ(scans_per_second(20'000), 500);
}

}  // namespace
}  // namespace hookline
