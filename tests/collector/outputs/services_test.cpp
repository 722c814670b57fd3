// Two services with one command stay apart in a comparison, and in the metrics.
#include "metrics/books.h"
#include "outputs/comparison/comparison.h"
#include "support.h"

namespace hookline {
namespace {

// Each process has the count of its PID. An empty service is none.
Snapshot report_of_services(
    const std::vector<std::tuple<int, std::string, std::string>>& processes) {
  Snapshot snapshot{.seconds = 1};
  for (const auto& [pid, command, service] : processes) {
    ProcessReport& report =
        snapshot.processes.emplace_back(ProcessReport{pid, command, "php", {}, 1});
    report.rows = {{"gc", {}, static_cast<std::uint64_t>(pid)}};
    if (!service.empty()) report.service = service;
  }
  return snapshot;
}

std::vector<std::string> paired_counts(const Snapshot& before, const Snapshot& after) {
  const auto side = [](const std::optional<ProcessGroup>& group) {
    return group ? group->name() + ' ' + std::to_string(group->rows.at(0).count) : "-";
  };
  std::vector<std::string> pairs;
  for (const ComparedProcess& process : compare_reports(before, after).processes)
    pairs.push_back(side(process.before) + ", " + side(process.after));
  return pairs;
}

TEST(Services, EachIsComparedWithItselfWhateverItsCommand) {
  EXPECT_THAT(
      paired_counts(
          report_of_services({{1, "fpm", "a"}, {2, "fpm", "b"}, {3, "fpm", "a"}, {5, "fpm", ""}}),
          report_of_services({{10, "fpm9", "b"}, {20, "fpm9", "a"}, {30, "fpm9", ""}})),
      testing::ElementsAre("fpm [a] 4, fpm9 [a] 20", "fpm [b] 2, fpm9 [b] 10", "fpm 5, fpm9 30"));
}

TEST(Services, AReportWithoutThemIsComparedByCommand) {
  const Snapshot old = report_of_services({{1, "fpm", ""}, {2, "fpm", ""}});
  const Snapshot named = report_of_services({{10, "fpm", "a"}, {20, "fpm", "b"}});
  EXPECT_THAT(paired_counts(old, named), testing::ElementsAre("fpm 3, fpm 30"));
  EXPECT_THAT(paired_counts(named, old), testing::ElementsAre("fpm 30, fpm 3"));
  EXPECT_TRUE(compare_reports(old, named).warnings.empty());
}

TEST(Services, ARenamedOneIsPairedWithAWarning) {
  const Comparison comparison = compare_reports(report_of_services({{1, "fpm", "blue"}}),
                                                report_of_services({{1, "fpm", "green"}}));
  ASSERT_EQ(comparison.warnings.size(), 1);
  EXPECT_THAT(comparison.warnings[0].text,
              testing::HasSubstr("'fpm [blue]' before is taken to be 'fpm [green]'"));
}

TEST(Services, GroupByKeepsTheLabelOnlyIfItIsNamed) {
  std::vector<Observation> alive{metrics_test::ticks(1, 1), metrics_test::ticks(2, 2),
                                 metrics_test::ticks(3, 4)};
  alive[0].report.service = alive[1].report.service = "a";
  alive[2].report.service = "b";
  const auto grouped_by = [&alive](const std::string& label) {
    return metrics_test::Books{{.identity = {labels_dropped_by({label}), {}}}}.text(alive);
  };
  EXPECT_THAT(grouped_by("service"),
              testing::HasSubstr("tick_total{service=\"a\",runtime=\"hookline\"} 3\n"));
  EXPECT_THAT(grouped_by("command"),
              testing::HasSubstr("tick_total{command=\"shop\",runtime=\"hookline\"} 7\n"));
}

}  // namespace
}  // namespace hookline
