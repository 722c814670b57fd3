#include <gmock/gmock.h>

#include <random>

#include "outputs/stream/timeline_builder.h"
#include "outputs/stream/trace.h"
#include "sources/uprobe/stream/fields.h"

namespace hookline {
namespace {

using testing::ElementsAre;

std::string tagged(std::uint16_t tag, std::string_view bytes = {}) {
  return std::string{reinterpret_cast<const char*>(&tag), sizeof tag}.append(bytes);
}

TEST(StreamFields, AJoinedLabelIsPolishedAndOneUnreadablePieceSpoilsOnlyItsField) {
  const Piece text{Piece::Kind::text};
  const std::vector<LabelRule> rules{
      {"lost", {text, text}},
      {"method", {text, {Piece::Kind::literal, "."}, text}, false, {}, {{"/", "."}}}};
  std::vector<Field> fields;
  decode_fields(tagged(HL_FIELD_UNREADABLE) + tagged(1, "x") + tagged(3, "a/B") +
                    tagged(2 | HL_FIELD_CUT, "ru"),
                rules, fields);
  EXPECT_THAT(fields, ElementsAre(Field{"lost", Field::Kind::unreadable},
                                  Field{"method", Field::Kind::text, "a.B.ru…"}));
}

TEST(TimelineBuilder, EqualsABruteForceModelHoweverOftenItsSlicesWiden) {
  std::mt19937_64 random{7};
  TimelineBuilder builder;
  std::vector<Pause> pauses;
  std::vector<std::uint64_t> loads;
  std::uint64_t now_ns = 0;
  while (pauses.size() < 3 * Timeline::max_pauses) {
    const std::uint64_t duration_ns =
        random() % (std::uint64_t{1} << random() % 33) * 4096 + pauses.size();
    pauses.push_back({now_ns, duration_ns});
    builder.add(EventKind::gc_pause, now_ns, duration_ns);
    now_ns += duration_ns + 1;
    builder.add(EventKind::class_load, loads.emplace_back(random() % now_ns), 0);
  }
  const Timeline timeline = std::move(builder).finish(now_ns);

  std::vector<TimeSlice> slices;
  for (std::uint64_t from = 0; from <= now_ns; from += timeline.slice_ns) {
    const std::uint64_t until = from + timeline.slice_ns;
    TimeSlice slice{from};
    for (const auto& [at, duration, is_vm_pause] : pauses) {
      slice.pauses += at >= from && at < until ? 1 : 0;
      slice.paused_ns += std::clamp(at + duration, from, until) - std::clamp(at, from, until);
    }
    for (const std::uint64_t at : loads) slice.class_loads += at >= from && at < until ? 1 : 0;
    if (slice != TimeSlice{from}) slices.push_back(slice);
  }
  EXPECT_EQ(timeline.slices, slices);
  EXPECT_LE(slices.size(), Timeline::max_slices);
  EXPECT_GE(slices.size(), Timeline::max_slices / 2);

  std::ranges::sort(pauses, std::greater{}, &Pause::duration_ns);
  pauses.resize(Timeline::max_pauses);
  std::ranges::sort(pauses, {}, &Pause::at_ns);
  EXPECT_EQ(timeline.pauses, pauses);
}

TEST(TimelineBuilder, PastTheLimitTheNearestGapsMergeAndNoLostEventIsForgotten) {
  TimelineBuilder builder;
  for (std::uint64_t gap = 0; gap < Timeline::max_gaps; ++gap)
    builder.add_gap({100 * gap, 100 * gap + 10, 1});
  builder.add_gap({515, 520, 5});
  const std::vector<StreamGap> gaps = std::move(builder).finish(0).gaps;
  ASSERT_EQ(gaps.size(), Timeline::max_gaps);
  EXPECT_EQ(gaps[5], (StreamGap{500, 520, 6}));
}

TEST(TraceWriter, OnlyASpanThatCrossesAnotherLeavesItsThreadsTrack) {
  TraceWriter writer{0};
  const auto phase_of = [&writer](int thread, std::uint64_t from, std::uint64_t until) {
    writer.add({1, "vm"}, StreamEvent{"span", thread, "main", from, until - from});
    return writer.pending().at(writer.pending().rfind("\"ph\":") + 6);
  };
  EXPECT_EQ(phase_of(1, 10, 20), 'X');
  EXPECT_EQ(phase_of(1, 20, 30), 'X');
  EXPECT_EQ(phase_of(2, 15, 35), 'X');
  EXPECT_EQ(phase_of(1, 15, 35), 'e');
  EXPECT_EQ(phase_of(1, 10, 40), 'X');
  EXPECT_EQ(phase_of(1, 20, 50), 'e');
}

TEST(TraceWriter, AnAsyncSpanThatMayCrossAForgottenOneLeavesTheTrack) {
  for (const int threads : {1, 5000}) {
    TraceWriter writer{0};
    for (int span = 0; span < 5000; ++span)
      writer.add({1, "vm"}, StreamEvent{"span", 1 + span % threads, "main", span * 10ULL, 8});
    StreamEvent collection{"gc", 1, "main", 4, 60'000};
    collection.is_async = true;
    writer.add({1, "vm"}, collection);
    EXPECT_EQ(writer.pending().at(writer.pending().rfind("\"ph\":") + 6), 'e');
  }
}

TEST(TraceWriter, WritesNoSurrogatePairAndNoNumberThatOverflowsInPerfetto) {
  TraceWriter writer{0};
  writer.add({1, "vm"}, StreamEvent{"method",
                                    1,
                                    "cut\xf0\x9f",
                                    10,
                                    20,
                                    {{"method", Field::Kind::text, "é\U0001F600\x1b\U00020000"},
                                     {"fits", Field::Kind::literal, "9223372036854775807"},
                                     {"large", Field::Kind::literal, "9223372036854775808"},
                                     {"long", Field::Kind::literal, "0.00012345678901234567"},
                                     {"tiny", Field::Kind::literal, "1.2345678901234567e-100"}}});
  EXPECT_THAT(writer.pending(),
              testing::AllOf(
                  testing::HasSubstr("{\"name\":\"\\u00e9\U0001F600\\u001b\U00020000\",\"cat\""),
                  testing::HasSubstr(R"("name":"cut\ufffd)"),
                  testing::HasSubstr(R"("fits":9223372036854775807,"large":"9223372036854775808",)"
                                     R"("long":"0.00012345678901234567",)"
                                     R"("tiny":1.2345678901234567e-100})")));
}

}  // namespace
}  // namespace hookline
