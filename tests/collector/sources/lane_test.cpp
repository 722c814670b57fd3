#include <cstring>
#include <numeric>
#include <random>

#include "adapters/hook_rule.h"
#include "sources/lane/lane_rows.h"
#include "sources/lane/path_times.h"
#include "support.h"

namespace hookline {
namespace {

using namespace std::string_view_literals;
using testing::HasSubstr;

// A lane with one thread, whose records fit into one chunk.
class WrittenLane {
 public:
  WrittenLane() {
    const hookline_lane_header header{.magic = HOOKLINE_LANE_MAGIC,
                                      .version = HOOKLINE_LANE_VERSION,
                                      .chunks = 2,
                                      .state = HOOKLINE_LANE_COUNTING};
    std::memcpy(words.data(), &header, sizeof header);
    used() = sizeof used();
  }

  std::uint32_t append(int kind, std::uint32_t parent, std::vector<std::uint64_t> body = {},
                       std::string_view text = "", std::uint32_t detail = 0) {
    const auto offset = static_cast<std::uint32_t>(HOOKLINE_LANE_CHUNK_BYTES + used());
    const hookline_lane_record head{
        static_cast<std::uint16_t>(kind),
        static_cast<std::uint16_t>(8 * (2 + body.size() + (text.size() + 7) / 8)),
        static_cast<std::uint32_t>(++in_header(offsetof(hookline_lane_header, records))), parent,
        detail};
    std::memcpy(&words[offset / 8], &head, sizeof head);
    std::ranges::copy(body, &words[offset / 8 + 2]);
    text.copy(reinterpret_cast<char*>(&words[offset / 8 + 2 + body.size()]), text.size());
    used() += head.bytes;
    return offset;
  }

  std::uint32_t method(std::string_view name) {
    if (methods_ == 0)
      methods_ = append(HOOKLINE_LANE_HOOK, 0, {}, "\x0b\1vm\0method\0\n\0name\0"sv);
    return append(HOOKLINE_LANE_ROW, methods_, {name.size()}, name);
  }

  // `timed` of the calls took `total_ns` together with those that they stand for.
  std::uint32_t path(std::uint32_t method, std::uint32_t caller, std::uint64_t calls,
                     std::uint64_t timed, std::uint64_t total_ns) {
    const std::uint32_t made = append(HOOKLINE_LANE_PATH, method, {}, "", caller);
    append(HOOKLINE_LANE_CALLS, made, {calls, calls, timed, calls, total_ns, 0, 0, 0, 0, 0});
    return made;
  }

  std::uint64_t& in_header(size_t offset) { return words[offset / 8]; }
  std::uint64_t& used() { return words[HOOKLINE_LANE_CHUNK_BYTES / 8]; }

  LaneWords words = LaneWords(2 * HOOKLINE_LANE_CHUNK_BYTES / 8);

 private:
  std::uint32_t methods_ = 0;
};

ProcessReport read_lane(const LaneWords& words, const LaneWords& baseline = {},
                        std::uint32_t max_methods = 100, AdmittedRows* kept = nullptr) {
  std::set<EventRule> rules;
  const Selection selection{.patterns = {}, .call_paths = true};
  const KernelSettings limits{.backend = {}, .max_rows = 100, .max_methods = max_methods};
  AdmittedRows fresh;
  const LaneReading reading{
      [&rules](const HookSchema& hook) { return &*rules.insert(rule_for(hook)).first; },
      [](const EventRule&) { return true; }, selection, limits, true};
  return rows_of_lane(decode_lane(words, baseline, false), reading,
                      kept != nullptr ? *kept : fresh);
}

const Row& row_labelled(const ProcessReport& report, const std::string& value) {
  return *std::ranges::find_if(report.rows, [&](const Row& row) {
    return !row.labels.empty() && row.labels[0].second == value;
  });
}

WrittenLane lane_of_every_kind() {
  WrittenLane made;
  const std::uint32_t main = made.method("main");
  made.path(made.method("leaf"), made.path(main, 0, 1, 1, 900), 100, 3, 500);
  made.append(HOOKLINE_LANE_CALLS, made.append(HOOKLINE_LANE_CUT_PATH, main),
              {2, 2, 2, 2, 70, 0, 0, 0, 0, 0});
  const std::uint32_t hook = made.append(HOOKLINE_LANE_HOOK, 0, {},
                                         "\x09\3a\0b\0\x4b\0path\0\x8c\0sent\0\x84\x09status\0"sv);
  const std::uint32_t begin = made.append(HOOKLINE_LANE_ROW, hook, {2}, "/x");
  const std::uint32_t end = made.append(HOOKLINE_LANE_END_ROW, begin, {200});
  made.append(HOOKLINE_LANE_TOTALS, begin, {5, 4, 0, 0, 1});
  made.append(HOOKLINE_LANE_TOTALS, end, {4, 0, 4, 40, 9});
  made.append(HOOKLINE_LANE_TOTALS, made.append(HOOKLINE_LANE_OVERFLOW_ROW, hook), {1, 0, 1, 3, 7});
  std::vector<std::uint64_t> counts(20);
  counts[10] = 4;
  made.append(HOOKLINE_LANE_FIXED, end, counts);
  counts.resize(17);
  made.append(HOOKLINE_LANE_OCTAVE, end, counts);
  return made;
}

TEST(Lane, ASpanWithEndLabelsHasThoseOfBothParts) {
  const ProcessReport report = read_lane(lane_of_every_kind().words);
  const auto row =
      std::ranges::find(report.rows, Labels{{"path", "/x"}, {"status", "200"}}, &Row::labels);
  ASSERT_NE(row, report.rows.end());
  EXPECT_EQ(
      std::tuple(row->count, row->sums.at("sent"), row->durations->samples(), report.lost.unpaired),
      std::tuple(4, 9, 4, 1));
}

TEST(Lane, ARecordOfALaterReleaseIsSkippedAndALaterFeatureIsRefused) {
  WrittenLane made;
  const std::uint32_t method = made.method("work");
  made.append(HOOKLINE_LANE_LAST_KIND, method, {1, 2, 3});
  made.path(method, 0, 5, 5, 50);
  EXPECT_EQ(row_labelled(read_lane(made.words), "work").count, 5);
  made.words[offsetof(hookline_lane_header, features) / 8] = 1;
  EXPECT_THAT(error_of([&] { read_lane(made.words); }), HasSubstr("garbage"));
}

TEST(Lane, TheTalliesOfAPathAddUpThoughACallEndsInAnotherThanItBeganIn) {
  WrittenLane made;
  const std::uint32_t path = made.append(HOOKLINE_LANE_PATH, made.method("work"));
  made.append(HOOKLINE_LANE_CALLS, path, {3, 1, 1, 1, 100, 0, 0, 0, 0, 0});
  made.append(HOOKLINE_LANE_CALLS, path, {0, 2, 2, 2, 500, 0, 0, 0, 0, 0});
  const ProcessReport report = read_lane(made.words);
  const Row& row = row_labelled(report, "work");
  EXPECT_EQ(std::tuple(row.count, row.durations->total_ns, report.lost.unpaired),
            std::tuple(3, 600, 0));
}

TEST(Lane, ASlowCallStandsForItselfAlone) {
  WrittenLane made;
  const std::uint32_t path = made.append(HOOKLINE_LANE_PATH, made.method("work"));
  made.append(HOOKLINE_LANE_CALLS, path, {1001, 1001, 10, 500, 3500, 1, 30'000'000, 0, 0, 0});
  EXPECT_EQ(row_labelled(read_lane(made.words), "work").durations->total_ns, 30'000'000 + 1000 * 7);
}

TEST(Lane, ARecordThatWasBegunAfterTheCopyIsLeftForTheNext) {
  WrittenLane made;
  made.path(made.method("work"), 0, 5, 5, 50);
  made.append(HOOKLINE_LANE_CALLS, 0x7000, {1, 1, 1, 1, 1, 0, 0, 0, 0, 0});
  EXPECT_THAT(error_of([&] { read_lane(made.words); }), HasSubstr("garbage"));
  --made.in_header(offsetof(hookline_lane_header, records));
  EXPECT_EQ(row_labelled(read_lane(made.words), "work").count, 5);
}

TEST(Lane, ADurationWithoutABucketIsALoss) {
  WrittenLane made;
  made.words[offsetof(hookline_lane_header, unbucketed) / 8] = 3;
  EXPECT_EQ(read_lane(made.words).lost.map_full, 3);
}

TEST(Lane, ASampledCalleeShrinksToFitATimedCaller) {
  WrittenLane made;
  const std::uint32_t main = made.path(made.method("main"), 0, 1, 1, 1000);
  made.path(made.method("timed"), main, 2, 2, 400);
  made.path(made.method("a"), main, 100, 3, 900);
  made.path(made.method("b"), main, 100, 3, 300);
  const ProcessReport report = read_lane(made.words);
  for (const auto& [name, self_ns] : {std::pair{"main", 0}, {"timed", 400}, {"a", 450}, {"b", 150}})
    EXPECT_EQ(row_labelled(report, name).self_ns, self_ns) << name;
  EXPECT_EQ(row_labelled(report, "a").timed_fraction(), 0.03);
}

TEST(Lane, SelfTimesAddUpToTheTimeOfTheRoots) {
  std::mt19937_64 random{5};
  for (int round = 0; round < 300; ++round) {
    std::vector<LaneRecords::Path> paths(1 + random() % 40);
    for (size_t index = 0; index < paths.size(); ++index) {
      hookline_lane_calls& totals = paths[index].totals;
      totals.calls = random() % 4;
      totals.weight = totals.ended = random() % (totals.calls + 1);
      totals.timed = random() % (totals.ended + 1);
      totals.total_ns = random() % 100'000;
      totals.slow = random() % (totals.ended + 1);
      totals.slow_ns = totals.slow * (random() % 100'000);
      paths[index].caller = index == 0 ? no_record : static_cast<std::uint32_t>(random() % index);
    }
    const std::vector<PathTime> times = time_paths(paths);
    const double sum =
        std::accumulate(times.begin(), times.end(), 0.0, [](double so_far, const PathTime& time) {
          return so_far + static_cast<double>(time.self_ns);
        });
    ASSERT_NEAR(sum, static_cast<double>(times[0].total_ns), static_cast<double>(paths.size()))
        << round;
  }
}

TEST(Lane, WhatCameBeforeTheBaselineIsLeftOut) {
  WrittenLane before;
  before.path(before.method("old"), 0, 10, 10, 100);
  WrittenLane after;
  after.path(after.method("old"), 0, 13, 13, 160);
  after.path(after.method("new"), 0, 5, 5, 50);
  const ProcessReport report = read_lane(after.words, before.words);
  EXPECT_EQ(std::tuple(row_labelled(report, "old").count, row_labelled(report, "old").self_ns,
                       row_labelled(report, "new").count),
            std::tuple(3, 60, 5));
  EXPECT_THAT(error_of([&] { read_lane(before.words, after.words); }), HasSubstr("garbage"));
}

TEST(Lane, ASpanThatWasOpenAtTheBaselineCountsWithItsDuration) {
  const auto with_span = [](std::uint64_t ended, std::uint64_t total_ns) {
    WrittenLane made;
    const std::uint32_t hook = made.append(HOOKLINE_LANE_HOOK, 0, {}, "\x09\0a\0b\0"sv);
    made.append(HOOKLINE_LANE_TOTALS, made.append(HOOKLINE_LANE_ROW, hook),
                {1, 0, ended, total_ns});
    return made.words;
  };
  const Row row = read_lane(with_span(1, 700), with_span(0, 0)).rows.at(0);
  EXPECT_EQ(std::tuple(row.count, row.durations->total_ns), std::tuple(1, 700));
}

TEST(Lane, ARowKeepsItsPlaceWhenAnEarlierOneWakesUp) {
  AdmittedRows kept;
  for (const std::uint64_t early_calls : {0U, 7U}) {
    WrittenLane made;
    made.path(made.method("early"), 0, early_calls, 0, 0);
    made.path(made.method("late"), 0, 2, 0, 0);
    EXPECT_EQ(row_labelled(read_lane(made.words, {}, 1, &kept), "late").count, 2);
  }
}

TEST(Lane, APathCannotBeItsOwnCaller) {
  WrittenLane made;
  const std::uint32_t method = made.method("loop");
  made.path(method, static_cast<std::uint32_t>(HOOKLINE_LANE_CHUNK_BYTES + made.used()), 1, 1, 1);
  EXPECT_THAT(error_of([&] { read_lane(made.words); }), HasSubstr("garbage at offset"));
}

TEST(Lane, AnyDamageIsReadOrRefused) {
  WrittenLane whole = lane_of_every_kind();
  std::mt19937_64 random{7};
  std::array<int, 2> outcomes{};
  for (int round = 0; round < 20'000; ++round) {
    LaneWords words = whole.words;
    for (std::uint64_t flips = 1 + random() % 3; flips > 0; --flips)
      words[(HOOKLINE_LANE_CHUNK_BYTES + random() % whole.used()) / 8] ^= std::uint64_t{1}
                                                                          << random() % 64;
    ++outcomes.at(error_of([&] { read_lane(words); }) == "nothing was thrown" ? 1 : 0);
  }
  EXPECT_THAT(outcomes, testing::Each(testing::Gt(1'000)));
}

}  // namespace
}  // namespace hookline
