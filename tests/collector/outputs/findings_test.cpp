#include "outputs/findings/findings.h"

#include <functional>
#include <random>

#include "outputs/text/table.h"
#include "support.h"

namespace hookline {
namespace {

constexpr std::int64_t one_mib = 1 << 20;

ProcessReport minute_of_jvm() { return {7, "java Shop", "hotspot", std::nullopt, 60}; }

// `mebibytes` gives the heap after the collection at each share of the watch.
ProcessReport with_heap(const std::function<double(double)>& mebibytes, const char* collector,
                        std::int64_t limit = 256) {
  ProcessReport process = minute_of_jvm();
  constexpr int collections = 300;
  for (int number = 0; number <= collections; ++number) {
    const double share = static_cast<double>(number) / collections;
    process.memory.heap_after_gc.add(static_cast<std::uint64_t>(share * 60e9),
                                     std::llround(mebibytes(share) * one_mib));
  }
  process.rows = {{"gc", {{"collector", collector}}, collections}};
  process.gauges = {{"heap_limit_bytes", {}, limit * one_mib}};
  return process;
}

std::string findings_of(const ProcessReport& process) {
  std::string all;
  for (const Finding& finding : find_findings({60, "", {process}, {}})) {
    EXPECT_FALSE(finding.advice.empty());
    all += fmt::format("{}: {}\n", finding.code, finding.text);
  }
  return all;
}

TEST(Findings, NameALeakWithItsFigures) {
  const auto leak = [](double share) { return 7 + 191 * share; };
  ProcessReport g1 = with_heap(leak, "G1 Young Generation");
  g1.rows.push_back({"gc_pause", {}, g1.rows[0].count + 6});  // three cycles of marking
  EXPECT_EQ(findings_of(g1),
            "heap_growth: The heap after GC grew from 7.00 MiB to 198 MiB of 256 MiB in 60.0 s, "
            "and was still growing.\n");
  EXPECT_THAT(findings_of(with_heap(leak, "MarkSweepCompact", 8192)),
              testing::StartsWith("heap_growth"));
  const auto to_the_limit = [](double share) { return std::min(7 + 500 * share, 250.0); };
  EXPECT_THAT(findings_of(with_heap(to_the_limit, "MarkSweepCompact")),
              testing::StartsWith("heap_full: The heap after GC grew from 7.00 MiB to 250 MiB"));
}

TEST(Findings, CallTheHeapOfNodeFullWhereV8MayGiveUp) {
  ProcessReport process = with_heap([](double /*share*/) { return 215; }, "MarkSweepCompact");
  EXPECT_EQ(findings_of(process), "");
  process.runtime = "node";
  EXPECT_EQ(findings_of(process),
            "heap_full: The heap is nearly full: collections leave 215 MiB of 256 MiB in use.\n");
}

TEST(Findings, SeeALeakBeneathTheTeethOfOldGarbage) {
  for (double teeth = 8; teeth < 40; teeth += 0.7) {
    const auto leak = [&](double share) {
      return 10 + 150 * share + 30 * std::fmod(share * teeth, 1);
    };
    EXPECT_THAT(findings_of(with_heap(leak, "MarkSweepCompact")),
                testing::StartsWith("heap_growth"))
        << teeth;
  }
}

TEST(Findings, SpareAHeapThatLevelsOffOrRisesAndFalls) {
  std::mt19937_64 random{1};
  std::uniform_real_distribution<double> unit;
  for (int round = 0; round < 500; ++round) {
    const double warm_by = 0.02 + 0.75 * unit(random);
    const double teeth = 3 + 20 * unit(random);
    const double tooth = round % 2 == 0 ? 0 : 60 * unit(random);
    const auto healthy = [&](double share) {
      return 10 + 140 * std::min(share / warm_by, 1.0) + tooth * std::fmod(share * teeth, 1) +
             unit(random);
    };
    if (tooth != 0 && warm_by + 2.2 / teeth > 0.9) continue;  // it takes two troughs to see a level
    ASSERT_EQ(findings_of(with_heap(healthy, "MarkSweepCompact")), "") << round;
  }
}

TEST(Findings, SpareAHeapThatWandersAfterItsWarmUp) {
  std::mt19937_64 random{2};
  std::uniform_real_distribution<double> step{-0.1, 0.1};
  for (int round = 0; round < 500; ++round) {
    double offset = 0;
    const auto wandering = [&](double share) {
      offset = 0.8 * offset + step(random);
      return 2000 * std::min(share / 0.2, 1.0) * (1 + offset);
    };
    ASSERT_EQ(findings_of(with_heap(wandering, "mark and sweep", 8192)), "") << round;
  }
}

TEST(Findings, SeeALeakInResidentMemoryThatIsFreedAtExit) {
  ProcessReport process =
      with_heap([](double share) { return share < 0.99 ? 10 + 200 * share : 30; }, "");
  process.runtime = "cpython";
  std::swap(process.memory.resident, process.memory.heap_after_gc);
  EXPECT_THAT(findings_of(process), testing::StartsWith("memory_growth"));
}

TEST(Findings, DoNotTakeUncollectedOldGarbageForALeak) {
  ProcessReport process = with_heap([](double share) { return 20 + 190 * share; }, "PS Scavenge");
  process.rows.push_back({"gc", {{"collector", "PS MarkSweep"}}, 3});
  process.rows.push_back({"gc_cause", {{"cause", "Metadata GC Threshold"}}, 3});
  EXPECT_EQ(findings_of(process), "");
  EXPECT_THAT(
      render_table({60, "", {process}, {}}),
      testing::HasSubstr("Unclear in pid 7: The heap after GC grew from 20.0 MiB to 210 MiB"));
}

TEST(Findings, NameWhatStallsAProgramBetweenItsPauses) {
  ProcessReport process = minute_of_jvm();
  process.cpu_periods = {600, 20};
  process.rows = {{"lock_wait", {}, 9, Durations{900'000'000, 90'000'000, {}}},
                  {"loop_stall", {}, 9, Durations{200'000'000, 30'000'000, {}}}};
  EXPECT_EQ(findings_of(process), "");
  process.cpu_periods = {86, 72};
  for (Row& row : process.rows) row.durations = Durations{900'000'000, 300'000'000, {}};
  process.rows[0].holders = {{1, {"app.idle"}, 1}, {1, {"app.hog", "app.main"}, 2}};
  process.rows.push_back({"gc_cause", {{"cause", "Allocation Stall"}}, 14});
  EXPECT_THAT(findings_of(process),
              testing::MatchesRegex("cpu_limit: .* in 72 of 86 periods.*allocation_stall: .* 14 .*"
                                    "lock_wait: .*held most by app.hog.*loop_stall: .* 300 ms.*"));
}

TEST(Findings, TellEachVerdictThatMattersThroughItsLongestPause) {
  ProcessReport process = minute_of_jvm();
  process.slow_pauses.add(SlowPause{.duration_ns = 40'000'000, .verdict = PauseVerdict::work});
  EXPECT_EQ(findings_of(process), "");
  process.slow_pauses.add(SlowPause{.duration_ns = 739'000'000,
                                    .cause = "Allocation\x1b[2J",
                                    .verdict = PauseVerdict::safepoint,
                                    .to_safepoint_ns = 734'000'000});
  for (const std::uint64_t length : {80'000'000, 90'000'000})
    process.slow_pauses.add(SlowPause{.duration_ns = length, .verdict = PauseVerdict::throttled});
  EXPECT_EQ(
      findings_of(process),
      "safepoint: The longest pause, 739 ms, spent 734 ms waiting for a thread to reach the "
      "safepoint. It was for GC: Allocation\\x1b[2J.\n"
      "throttled: Another pause, 90.0 ms, was throttled by a cgroup's CPU limit. 2 pauses had "
      "this verdict, and took 170 ms in all.\n");
}

TEST(Findings, TellAVerdictThatIsNotAmongTheLongestPausesThroughItsTotals) {
  const auto beneath_work = [](PauseVerdict verdict, int count, std::uint64_t length) {
    ProcessReport process = minute_of_jvm();
    for (size_t each = 0; each < SlowPauses::max_listed; ++each)
      process.slow_pauses.add(SlowPause{.duration_ns = 90'000'000, .verdict = PauseVerdict::work});
    for (int each = 0; each < count; ++each)
      process.slow_pauses.add(SlowPause{.duration_ns = length, .verdict = verdict});
    return findings_of(process);
  };
  EXPECT_EQ(beneath_work(PauseVerdict::cpu_contention, 400, 30'000'000),
            "cpu_contention: 400 shorter pauses took 12.0 s in all. The time went on waiting for a "
            "CPU that other processes held.\n");
  EXPECT_THAT(beneath_work(PauseVerdict::unknown, 400, 30'000'000), testing::StartsWith("unknown"));
  EXPECT_THAT(beneath_work(PauseVerdict::paging, 1, 60'000'000), testing::StartsWith("paging"));
  EXPECT_EQ(beneath_work(PauseVerdict::paging, 40, 30'000'000), "");
}

TEST(Findings, JudgeGrowthOnlyByEnoughReadingsOfTheRightLevel) {
  ProcessReport process = with_heap([](double) { return 10; }, "MarkSweepCompact");
  EXPECT_TRUE(is_growth_judged(process));
  process.memory.resident = process.memory.heap_after_gc;
  process.memory.heap_after_gc.slices.resize(2);
  EXPECT_FALSE(is_growth_judged(process));
  process.runtime = "cpython";
  EXPECT_TRUE(is_growth_judged(process));
  process.memory.resident.slices.resize(10);
  process.seconds = 2;
  EXPECT_FALSE(is_growth_judged(process));
}

TEST(Findings, OfManyWorkersAreSpelledOutOnlyForTheWorstOfEachService) {
  Snapshot snapshot{60, "", {}, {}};
  for (const std::uint64_t calls : {2U, 3U, 9U, 8U, 7U, 1U}) {
    ProcessReport& process = snapshot.processes.emplace_back(minute_of_jvm());
    process.pid = static_cast<int>(snapshot.processes.size());
    process.service = calls == 1 ? "search" : "shop";
    process.rows = {{"gc_cause", {{"cause", "System.gc()"}}, calls}};
  }
  EXPECT_THAT(render_table(snapshot),
              testing::AllOf(testing::HasSubstr("pid 5 [explicit_gc]: The program caused 7 "),
                             testing::HasSubstr("pid 6 [explicit_gc]: The program caused 1 "),
                             testing::HasSubstr("pids 1, 2 [explicit_gc]: the same")));
}

}  // namespace
}  // namespace hookline
