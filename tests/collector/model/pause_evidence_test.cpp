#include "model/pause_evidence.h"

#include <random>

#include "model/memory_use.h"
#include "support.h"

namespace hookline {
namespace {

constexpr std::uint64_t one_ms = 1'000'000;

// All times are milliseconds.
struct MeasuredPause {
  std::uint64_t wall;
  std::uint64_t cpu;
  std::uint64_t run_queue = 0;
  std::uint64_t throttled = 0;
  std::uint64_t faults = 0;
  std::uint64_t kernel = 0;
  std::optional<std::uint64_t> to_safepoint{};
  bool by_workers = false;

  [[nodiscard]] PauseEvidence evidence() const {
    const CpuUse use{cpu * one_ms, run_queue * one_ms, faults, kernel * one_ms};
    return {wall * one_ms, use, by_workers ? CpuUse{0, 0} : use, throttled * one_ms, 2};
  }

  [[nodiscard]] SlowPause judged_by(const PauseEvidence& given) const {
    SlowPause pause{.duration_ns = wall * one_ms};
    if (to_safepoint) pause.to_safepoint_ns = *to_safepoint * one_ms;
    judge(pause, given);
    return pause;
  }

  [[nodiscard]] std::string_view verdict() const {
    return words_of(judged_by(evidence()).verdict).name;
  }
};

TEST(PauseVerdict, NamesEachCause) {
  const std::vector<std::pair<MeasuredPause, std::string_view>> cases{
      {{.wall = 120, .cpu = 118, .run_queue = 2}, "work"},
      {{.wall = 120, .cpu = 230, .by_workers = true}, "work"},
      {{.wall = 245, .cpu = 116, .run_queue = 125}, "cpu_contention"},
      {{.wall = 245, .cpu = 200, .run_queue = 290, .by_workers = true}, "cpu_contention"},
      {{.wall = 562, .cpu = 128, .run_queue = 433, .throttled = 416}, "throttled"},
      {{.wall = 970, .cpu = 110, .run_queue = 859, .throttled = 1549}, "throttled"},
      {{.wall = 562, .cpu = 128, .throttled = 416}, "throttled"},  // off the run queue meanwhile
      {{.wall = 900, .cpu = 130, .faults = 4000, .kernel = 30}, "paging"},
      {{.wall = 300, .cpu = 298, .faults = 30'000, .kernel = 170}, "paging"},
      {{.wall = 739, .cpu = 740, .to_safepoint = 734, .by_workers = true}, "safepoint"}};
  for (const auto& [pause, verdict] : cases) EXPECT_EQ(pause.verdict(), verdict) << pause.wall;
}

TEST(PauseVerdict, IsNotMisledByWhatExplainsLittle) {
  // Eight workers on two CPUs wait only for each other.
  EXPECT_EQ(
      (MeasuredPause{.wall = 100, .cpu = 196, .run_queue = 600, .by_workers = true}.verdict()),
      "work");
  const MeasuredPause with_helpers{.wall = 228, .cpu = 404, .run_queue = 560};
  PauseEvidence behind_them = with_helpers.evidence();
  behind_them.thread = CpuUse{110 * one_ms, 100 * one_ms};
  EXPECT_EQ(with_helpers.judged_by(behind_them).verdict, PauseVerdict::work);
  EXPECT_EQ((MeasuredPause{.wall = 500, .cpu = 495, .run_queue = 5, .throttled = 5}.verdict()),
            "work");
  EXPECT_EQ((MeasuredPause{.wall = 500, .cpu = 495, .faults = 3, .kernel = 300}.verdict()), "work");
  EXPECT_EQ((MeasuredPause{.wall = 500, .cpu = 100, .run_queue = 400, .throttled = 5}.verdict()),
            "cpu_contention");
}

TEST(PauseVerdict, DoesNotTakeSleepOnFaultsForCompetitionWhereThreadsQueueForOneCpu) {
  const auto verdict = [](std::uint64_t faults, std::uint64_t kernel, CpuUse thread = {0, 0}) {
    const MeasuredPause pause{
        .wall = 2970, .cpu = 1790, .run_queue = 4550, .faults = faults, .kernel = kernel};
    PauseEvidence evidence = pause.evidence();
    evidence.allowed_cpus = 1;
    evidence.thread = thread;
    return pause.judged_by(evidence).verdict;
  };
  EXPECT_EQ(verdict(2930, 690), PauseVerdict::paging);
  EXPECT_EQ(verdict(2930, 40), PauseVerdict::unknown);
  EXPECT_EQ(verdict(3, 690), PauseVerdict::cpu_contention);
  // One of them never slept.
  EXPECT_EQ(verdict(2930, 40, {400 * one_ms, 2570 * one_ms}), PauseVerdict::cpu_contention);
}

TEST(PauseVerdict, BlamesTheLimitThatKeptAThreadFromItsSafepoint) {
  const MeasuredPause pause{.wall = 400,
                            .cpu = 80,
                            .run_queue = 600,
                            .throttled = 640,
                            .to_safepoint = 395,
                            .by_workers = true};
  EXPECT_EQ(pause.verdict(), "throttled");
}

TEST(PauseVerdict, IsUnknownOnWeakEvidence) {
  EXPECT_EQ((MeasuredPause{.wall = 500, .cpu = 2}.verdict()), "unknown");  // it slept
  EXPECT_EQ((MeasuredPause{.wall = 100, .cpu = 70, .run_queue = 30}.verdict()), "unknown");
  EXPECT_EQ((MeasuredPause{.wall = 100, .cpu = 100, .to_safepoint = 50}.verdict()), "unknown");

  const MeasuredPause by_workers{.wall = 100, .cpu = 190, .by_workers = true};
  PauseEvidence of_one_thread = by_workers.evidence();
  of_one_thread.process.reset();
  EXPECT_EQ(by_workers.judged_by(of_one_thread),
            (SlowPause{.duration_ns = 100 * one_ms, .throttled = false}));
  PauseEvidence late = by_workers.evidence();
  late.window_ns *= 2;
  EXPECT_EQ(by_workers.judged_by(late), SlowPause{.duration_ns = 100 * one_ms});
}

TEST(SlowPauses, ListTheLongestAndAddUpAll) {
  SlowPauses pauses;
  for (std::uint64_t length = 1; length <= 50; ++length)
    pauses.add(SlowPause{.duration_ns = length * 37 % 51, .verdict = PauseVerdict::work});
  ASSERT_EQ(pauses.longest.size(), 20);
  for (size_t at = 0; at < 20; ++at) EXPECT_EQ(pauses.longest[at].duration_ns, 50 - at);
  EXPECT_EQ(pauses.total_of(PauseVerdict::work), (VerdictTotal{50, 50 * 51 / 2}));
}

TEST(LevelHistory, KeepsItsExtremesWithinItsBound) {
  std::mt19937_64 random{1};
  LevelHistory history;
  std::vector<std::int64_t> levels;
  for (std::uint64_t time = 0; levels.size() < 50'000; time += random() % one_ms)
    history.add(time, levels.emplace_back(random() >> 8U));
  EXPECT_THAT(history.slices.size(), testing::AllOf(testing::Ge(100), testing::Le(256)));
  EXPECT_TRUE(std::ranges::is_sorted(history.slices, {}, &LevelSlice::at_ns));
  EXPECT_EQ(std::ranges::min(history.slices, {}, &LevelSlice::low).low, std::ranges::min(levels));
  EXPECT_EQ(std::ranges::max(history.slices, {}, &LevelSlice::high).high, std::ranges::max(levels));
}

}  // namespace
}  // namespace hookline
