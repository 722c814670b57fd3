#include <protozero/pbf_reader.hpp>
#include <set>

#include "outputs/metrics/books.h"
#include "outputs/metrics/otel_names.h"
#include "outputs/otlp/encoder.h"
#include "outputs/otlp/pause_records.h"
#include "outputs/otlp_support.h"
#include "session/built_in.h"

namespace hookline {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const Metric& named(const Metrics& metrics, const std::string& name) {
  const auto found = std::ranges::find(metrics, name, &Metric::name);
  if (found == metrics.end()) throw Error{"no metric is named {}", name};
  return *found;
}

TEST(OtelNames, AJvmsDurationsMoveAndCPythonsAreAlsoCounted) {
  const Metrics metrics = with_otel_names(collections(), all_otel_names());
  ASSERT_EQ(metrics.size(), 3);
  const Metric& jvm = named(metrics, "jvm_gc_duration_seconds");
  EXPECT_EQ(jvm.otlp_name, "jvm.gc.duration");
  ASSERT_EQ(jvm.points.size(), 1);
  EXPECT_EQ(jvm.points[0].labels, (Labels{{"jvm_gc_name", "Copy"}}));
  EXPECT_EQ(jvm.points[0].histogram.total_ns, 1'500'000'000);
  const Point& counted = named(metrics, "cpython_gc_collections_total").points.at(0);
  EXPECT_EQ(counted.labels, (Labels{{"cpython_gc_generation", "0"}}));
  EXPECT_EQ(counted.value, 7);
  const Metric& kept = named(metrics, "hookline_gc_duration_seconds");
  ASSERT_EQ(kept.points.size(), 2);
  EXPECT_EQ(kept.points[0].labels, (Labels{{"collector", "generation 0"}}));
}

TEST(OtelNames, OnlyPointsOfTheRightRuntimeMove) {
  const Point overflow{std::make_shared<const Labels>(Labels{{"overflow", "true"}})};
  const Metrics metrics = with_otel_names(
      {{.name = "hookline_class_load_total",
        .points = {point_of("hotspot", {{"class", "A"}}, 1), point_of("cpython"), overflow, {}}},
       {.name = "hookline_class_unload_total", .points = {point_of("hotspot")}},
       {.name = "hookline_gc_collected_total",
        .points = {point_of("cpython", {{"collector", "generation 1"}}, 9),
                   point_of("cpython", {{"overflow", "true"}}, 4)}}},
      all_otel_names());
  ASSERT_EQ(metrics.size(), 5);
  EXPECT_EQ(named(metrics, "hookline_gc_collected_total").points.at(0).value, 4);
  EXPECT_EQ(named(metrics, "hookline_class_load_total").points.size(), 3);
  EXPECT_EQ(named(metrics, "jvm_class_loaded_total").points.at(0).labels, (Labels{{"class", "A"}}));
  EXPECT_EQ(named(metrics, "jvm_class_unloaded_total").unit, "{class}");
  EXPECT_EQ(named(metrics, "cpython_gc_collected_objects_total").points.at(0).value, 9);
}

// The fields that a path of field numbers leads to, each ready to be read.
std::vector<protozero::pbf_reader> fields(protozero::pbf_reader message,
                                          std::initializer_list<unsigned> path) {
  std::vector<protozero::pbf_reader> level{message};
  for (const unsigned* step = path.begin(); step != path.end(); ++step) {
    std::vector<protozero::pbf_reader> inner;
    for (protozero::pbf_reader reader : level) {
      if (step != path.begin()) reader = reader.get_message();
      for (; reader.next(*step); reader.skip()) inner.push_back(reader);
    }
    level = inner;
  }
  return level;
}

std::vector<protozero::pbf_reader> fields(const std::string& bytes,
                                          std::initializer_list<unsigned> path) {
  return fields(protozero::pbf_reader{bytes}, path);
}

TEST(OtlpEncoder, SecondsAndHugeValuesAreDoublesAndOthersIntegers) {
  const Metrics metrics{{.name = "a", .points = {point_of("r", {}, 7), point_of("r", {}, 1e19)}},
                        {.name = "b", .unit = "s", .points = {point_of("r", {}, 2)}}};
  const std::string request =
      OtlpEncoder{metrics, settings_of({}), WallClock::time_point{9s}}.next().value();
  EXPECT_EQ(fields(request, {1, 2, 2, 7, 1, 6}).at(0).get_sfixed64(), 7);
  EXPECT_EQ(fields(request, {1, 2, 2, 7, 1, 4}).at(0).get_double(), 1e19);
  EXPECT_EQ(fields(request, {1, 2, 2, 7, 1, 4}).at(1).get_double(), 2);
  EXPECT_EQ(fields(request, {1, 2, 2, 7, 1, 2}).at(0).get_fixed64(), 5'000'000'000);
  EXPECT_EQ(fields(request, {1, 2, 2, 7, 1, 3}).at(0).get_fixed64(), 9'000'000'000);
}

TEST(OtelNames, AJvmsPoolsBecomeASumThatCanFallAndItsWholeHeapStaysApart) {
  const Metrics metrics = with_otel_names(
      {{.name = "hookline_heap_used_bytes",
        .kind = MetricKind::gauge,
        .points = {point_of("hotspot", {}, 900), point_of("hotspot", {{"pool", "Eden"}}, 300)}},
       {.name = "hookline_threads",
        .kind = MetricKind::gauge,
        .points = {point_of("hotspot", {}, 12)}}},
      all_otel_names());
  EXPECT_THAT(
      metrics_test::render_prometheus(metrics),
      AllOf(
          HasSubstr("hookline_heap_used_bytes{runtime=\"hotspot\"} 900\n"),
          HasSubstr("# TYPE jvm_memory_used_bytes gauge\njvm_memory_used_bytes{runtime=\"hotspot\","
                    "jvm_memory_pool_name=\"Eden\",jvm_memory_type=\"heap\"} 300\n#"),
          HasSubstr("jvm_thread_count{runtime=\"hotspot\"} 12\n")));

  const std::string request =
      OtlpEncoder{{named(metrics, "jvm_memory_used_bytes")}, settings_of({}), {}}.next().value();
  EXPECT_EQ(fields(request, {1, 2, 2, 1}).at(0).get_string(), "jvm.memory.used");
  EXPECT_EQ(fields(request, {1, 2, 2, 3}).at(0).get_string(), "By");
  EXPECT_EQ(fields(request, {1, 2, 2, 7, 2}).at(0).get_enum(), 2);  // cumulative
  EXPECT_TRUE(fields(request, {1, 2, 2, 7, 3}).empty());            // not monotonic
  EXPECT_EQ(fields(request, {1, 2, 2, 7, 1, 6}).at(0).get_sfixed64(), 300);
  EXPECT_EQ(fields(request, {1, 2, 2, 7, 1, 7, 1}).at(1).get_string(), "jvm.memory.pool.name");
  EXPECT_EQ(fields(request, {1, 2, 2, 7, 1, 7, 1}).at(2).get_string(), "jvm.memory.type");
}

TEST(OtlpEncoder, APointNeverStartsAfterItsTime) {
  const std::string request =
      OtlpEncoder{collections(), settings_of({}), WallClock::time_point{1s}}.next().value();
  EXPECT_EQ(fields(request, {1, 2, 2, 9, 1, 2}).at(0).get_fixed64(), 1'000'000'000);
}

TEST(OtlpEncoder, EachServiceCanHaveItsOwnResource) {
  Metrics metrics{{"a"}, {"b"}};
  for (int value = 0; value < 12; ++value) {
    const auto labels = std::make_shared<Labels>(
        Labels{{value % 3 == 0 ? "pid" : "service", std::to_string(value % 3)}});
    metrics.at(static_cast<size_t>(value % 2))
        .points.push_back({labels, {}, {}, static_cast<double>(value)});
  }
  OtlpSettings settings{.resource = {{"service.name", "0"}}, .has_resource_per_service = true};
  for (const size_t limit : {size_t{1}, size_t{300}, otlp::request_limit}) {
    OtlpEncoder encoder{metrics, settings, {}, limit};
    std::set<std::int64_t> sent;
    while (const auto request = encoder.next()) {
      for (auto resource : fields(*request, {1})) {
        const std::string bytes = resource.get_string();
        for (auto field : fields(bytes, {2, 2, 7, 1, 6})) {
          const std::int64_t value = field.get_sfixed64();
          EXPECT_EQ(fields(bytes, {1, 1, 2, 1}).at(0).get_string(), std::to_string(value % 3));
          EXPECT_TRUE(sent.insert(value).second);
        }
      }
    }
    EXPECT_EQ(sent.size(), 12);
  }
}

TEST(PauseRecords, ThoseThatAnObservationHasNoRoomForAreCounted) {
  PauseRecords records{settings_of({}), {}};
  Observation seen{.process = 1, .report = {7, "java Main", "hotspot"}};
  const SlowPause pause{.at_ns = 5, .duration_ns = slow_pause_ns};
  for (const std::uint64_t missed : {2U, 0U}) {
    for (std::uint64_t count = 0; count < missed + 1; ++count) seen.report.slow_pauses.add(pause);
    seen.new_slow_pauses = {pause};
    const PauseRecords::Taken taken = records.take(seen, 100);
    EXPECT_EQ(taken.missed, missed);
    const std::string request = encode_logs(taken.records, {});
    EXPECT_EQ(fields(request, {1, 2, 2, 1}).at(0).get_fixed64(), 105);
    EXPECT_THAT(request, AllOf(HasSubstr("unknown_service:java"), Not(HasSubstr("cpu_seconds"))));
  }
}

TEST(OtlpEncoder, NoPointsMakeNoRequest) {
  EXPECT_FALSE((OtlpEncoder{{{"empty"}}, settings_of({}), {}}.next()));
}

TEST(OtlpEncoder, ALargeExportIsSplitAndEachPointIsSentOnce) {
  Metrics metrics{{"a"}, {"empty"}, {"b"}, {"c"}};
  std::vector<std::int64_t> expected;
  for (const size_t index : {0U, 2U, 3U}) {
    for (size_t length = 1; length <= 40; ++length) {
      expected.push_back(static_cast<std::int64_t>(expected.size()));
      metrics[index].points.push_back(
          point_of("r", {{"l", std::string(length, 'x')}}, static_cast<double>(expected.back())));
    }
  }
  for (size_t limit = 1; limit < 15'000; limit += 97) {
    OtlpEncoder encoder{metrics, settings_of({}), {}, limit};
    std::vector<std::int64_t> sent;
    while (const auto request = encoder.next()) {
      const auto values = fields(*request, {1, 2, 2, 7, 1, 6});
      ASSERT_TRUE(values.size() == 1 || (values.size() > 1 && request->size() <= limit)) << limit;
      for (protozero::pbf_reader value : values) sent.push_back(value.get_sfixed64());
    }
    ASSERT_EQ(sent, expected) << limit;
  }
}

}  // namespace
}  // namespace hookline
