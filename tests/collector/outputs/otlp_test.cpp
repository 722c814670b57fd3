#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <atomic>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <set>

#include "base/file.h"
#include "outputs/metrics/otel_names.h"
#include "outputs/metrics/prometheus.h"
#include "outputs/otlp/encoder.h"
#include "outputs/otlp/exporter.h"
#include "outputs/otlp/pause_records.h"
#include "outputs/otlp/verdict.h"
#include "session/built_in.h"
#include "support.h"

namespace hookline {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Environment = std::map<std::string, std::string>;
using Kind = Verdict::Kind;

const std::string endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT";
const std::string metrics_endpoint = "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT";
const std::string headers = "OTEL_EXPORTER_OTLP_HEADERS";

void ignore_warning(const std::string& /*text*/) {}

std::string url_of(const Environment& environment, const std::optional<std::string>& option = {}) {
  const auto settings = read_otlp_settings(environment, option, ignore_warning).metrics;
  return settings ? settings->url : "off";
}

OtlpSettings settings_of(const Environment& environment, const std::string& url = "https://c") {
  return read_otlp_settings(environment, url, ignore_warning).metrics.value();
}

std::string warnings_about(const Environment& environment,
                           const std::optional<std::string>& option = "https://c") {
  std::string warnings;
  read_otlp_settings(environment, option, [&](const std::string& text) { warnings += text; });
  return warnings;
}

TEST(OtlpSettings, PushingIsOffUnlessAskedFor) {
  const std::string exporter = "OTEL_METRICS_EXPORTER";
  EXPECT_EQ(url_of({{"OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"}, {endpoint, ""}}), "off");
  EXPECT_EQ(url_of({{exporter, "prometheus, OTLP"}}), "http://localhost:4318/v1/metrics");
  EXPECT_EQ(url_of({{exporter, "prometheus"}, {endpoint, "http://a"}}), "off");
  EXPECT_EQ(url_of({{exporter, "prometheus"}}, "http://a"), "http://a/v1/metrics");
  EXPECT_EQ(url_of({{exporter, "console,logging"}, {endpoint, "http://a"}}), "off");
  EXPECT_EQ(url_of({{exporter, "otlp,console"}, {endpoint, "http://a"}}), "http://a/v1/metrics");
  EXPECT_EQ(url_of({{exporter, "none"}}, "http://a"), "off");
  EXPECT_EQ(url_of({{"OTEL_SDK_DISABLED", "TRUE"}}, "http://a"), "off");
  EXPECT_EQ(url_of({{"OTEL_SDK_DISABLED", "1"}}, "http://a"), "http://a/v1/metrics");
}

TEST(OtlpSettings, LogsHaveTheirOwnVariablesAndStayOffWhereMetricsAreTurnedOff) {
  const auto logs_url = [](const Environment& environment) {
    const auto logs = read_otlp_settings(environment, {}, ignore_warning).logs;
    return logs ? logs->url : "off";
  };
  const std::pair general{endpoint, "http://a"};
  EXPECT_EQ(logs_url({general}), "http://a/v1/logs");
  EXPECT_EQ(logs_url({general, {"OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", "http://b/l"}}), "http://b/l");
  EXPECT_EQ(logs_url({{metrics_endpoint, "http://a"}}), "off");
  EXPECT_EQ(logs_url({{"OTEL_LOGS_EXPORTER", "otlp"}}), "http://localhost:4318/v1/logs");
  EXPECT_EQ(logs_url({general, {"OTEL_LOGS_EXPORTER", "none"}}), "off");
  EXPECT_EQ(logs_url({general, {"OTEL_LOGS_EXPORTER", "console"}}), "off");
  EXPECT_EQ(logs_url({general, {"OTEL_SDK_DISABLED", "true"}}), "off");
  EXPECT_EQ(logs_url({general, {"OTEL_METRICS_EXPORTER", "prometheus"}}), "off");
  EXPECT_EQ(logs_url({general, {"OTEL_METRICS_EXPORTER", "none"}, {"OTEL_LOGS_EXPORTER", "otlp"}}),
            "http://a/v1/logs");

  const Environment grpc{{"OTEL_EXPORTER_OTLP_LOGS_PROTOCOL", "grpc"}};
  EXPECT_EQ(url_of(grpc, "http://a"), "http://a/v1/metrics");
  EXPECT_THAT(warnings_about(grpc), HasSubstr("no log records are pushed"));

  const auto [metrics, logs] = read_otlp_settings({{headers, "a=1"},
                                                   {"OTEL_EXPORTER_OTLP_LOGS_HEADERS", "b=2"},
                                                   {"OTEL_BLRP_MAX_QUEUE_SIZE", "9"}},
                                                  "http://a", ignore_warning);
  EXPECT_EQ(metrics.value().headers, (Labels{{"a", "1"}}));
  EXPECT_EQ(logs.value().headers, (Labels{{"b", "2"}}));
  EXPECT_EQ(logs.value().max_batch, 9);
}

TEST(OtlpSettings, ABaseUrlGetsThePathAndTheMetricsUrlIsKept) {
  EXPECT_EQ(url_of({{endpoint, "http://a:4318"}}), "http://a:4318/v1/metrics");
  EXPECT_EQ(url_of({{endpoint, "HTTPS://[::1]:1/p/"}}), "https://[::1]:1/p/v1/metrics");
  EXPECT_EQ(url_of({{endpoint, "http://u:p@a/p?k=v#f"}}), "http://u:p@a/p/v1/metrics?k=v");
  EXPECT_EQ(url_of({{endpoint, "http://a"}, {metrics_endpoint, "http://b/m"}}), "http://b/m");
  EXPECT_EQ(url_of({{metrics_endpoint, "http://b"}}), "http://b/");
  EXPECT_EQ(url_of({{metrics_endpoint, "http://b/m"}}, "http://c"), "http://c/v1/metrics");
}

TEST(OtlpSettings, ABadUrlTurnsPushingOffAndIsNamedWithoutItsSecret) {
  for (const char* url :
       {"a:4318", "u:secret@a", "file:///etc/passwd", "grpc://u:secret@a", "http://", "http://:1",
        "http://a:0", "http://a:65536", "http://u:secret@a:x", "http://a b?secret", "http://[::1",
        "http://a/\r\nb", "http://u:1/secret@a", "http://u:secret?x@a", "http://a?x@secret"}) {
    EXPECT_EQ(url_of({{endpoint, url}}), "off");
    EXPECT_THAT(warnings_about({{endpoint, url}}, std::nullopt),
                AllOf(HasSubstr(endpoint), HasSubstr("give a URL"), Not(HasSubstr("secret"))))
        << url;
  }
  EXPECT_THROW(settings_of({}, ""), UsageError);
  EXPECT_EQ(settings_of({}, "http://u:secret@a?secret").shown_url, "http://a/v1/metrics");
}

TEST(OtlpSettings, HeadersAreDecodedAndThoseForMetricsWin) {
  EXPECT_EQ(settings_of({{headers, " a = Bearer%20x%2Cy , b=c==,,empty=, "}}).headers,
            (Labels{{"a", "Bearer x,y"}, {"b", "c=="}, {"empty", ""}}));
  EXPECT_EQ(settings_of({{headers, "a=1"}, {"OTEL_EXPORTER_OTLP_METRICS_HEADERS", "b=2"}}).headers,
            (Labels{{"b", "2"}}));
}

TEST(OtlpSettings, ABadHeaderIsNamedByItsNumberAlone) {
  for (const char* entry : {"secret", "=secret", "b: secret=", "b=secret%0D%0Ac: d", "b=secret%00",
                            "b%0A=secret", "b=secret%2", "b=secret%zz", "Content-Length=secret"}) {
    EXPECT_THAT(warnings_about({{headers, fmt::format("a=1,{}", entry)}}),
                AllOf(HasSubstr("entry 2 of " + headers), Not(HasSubstr("secret"))))
        << entry;
  }
}

TEST(OtlpSettings, TimesAreMillisecondsAndAZeroTimeoutNeverComes) {
  const OtlpSettings settings = settings_of({{"OTEL_METRIC_EXPORT_INTERVAL", "250"},
                                             {"OTEL_METRIC_EXPORT_TIMEOUT", "0"},
                                             {"OTEL_EXPORTER_OTLP_TIMEOUT", "1"},
                                             {"OTEL_EXPORTER_OTLP_METRICS_TIMEOUT", "2"}});
  EXPECT_EQ(settings.interval, 250ms);
  EXPECT_EQ(settings.request_timeout, 2ms);
  EXPECT_GT(settings.push_timeout, 500h);
}

TEST(OtlpSettings, ABadValueIsIgnoredAndTheWarningHasItsVariableAndTheFix) {
  const auto essence = [](const OtlpSettings& read) {
    return std::tuple{read.url,          read.gzip,           read.interval, read.request_timeout,
                      read.push_timeout, read.resource.size()};
  };
  for (const auto& [name, value, fix] : std::vector<std::array<std::string, 3>>{
           {"OTEL_SDK_DISABLED", "yes", "true or false"},
           {"OTEL_METRICS_EXPORTER", "otpl", "use otlp"},
           {"OTEL_EXPORTER_OTLP_PROTOCOL", "htp", "set it to http/protobuf"},
           {"OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "delta", "only cumulative"},
           {"OTEL_EXPORTER_OTLP_COMPRESSION", "zstd", "gzip or none"},
           {"OTEL_EXPORTER_OTLP_TIMEOUT", "10s", "milliseconds"},
           {"OTEL_METRIC_EXPORT_TIMEOUT", "-1", "from 0"},
           {"OTEL_METRIC_EXPORT_INTERVAL", "0", "from 1"},
           {"OTEL_RESOURCE_ATTRIBUTES", "a=b,team", "name=value"}}) {
    EXPECT_THAT(warnings_about({{name, value}}),
                AllOf(HasSubstr(name), HasSubstr(fix), HasSubstr("it is ignored")));
    EXPECT_EQ(essence(settings_of({{name, value}})), essence(settings_of({}))) << name;
  }
  EXPECT_TRUE(settings_of({{"OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"},
                           {"OTEL_EXPORTER_OTLP_METRICS_COMPRESSION", "zstd"}})
                  .gzip);
}

TEST(OtlpSettings, AValueThatNoPushCanDoWithoutTurnsPushingOff) {
  for (const auto& [name, value, fix] : std::vector<std::array<std::string, 3>>{
           {"OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", "set it to http/protobuf"},
           {"OTEL_EXPORTER_OTLP_METRICS_PROTOCOL", "http/json", "set it to http/protobuf"},
           {"OTEL_EXPORTER_OTLP_CERTIFICATE", "/no/such/file", "no such file"},
           {"OTEL_EXPORTER_OTLP_CLIENT_KEY", "/proc/self/exe", "CLIENT_CERTIFICATE too"}}) {
    EXPECT_THAT(
        warnings_about({{name, value}}),
        AllOf(HasSubstr(name), HasSubstr(fix),
              HasSubstr(value == "http/json" ? "no metrics are pushed" : "nothing is pushed")));
    EXPECT_EQ(url_of({{name, value}}, "https://c"), "off");
  }
  EXPECT_EQ(warnings_about({{"OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"},
                            {"OTEL_EXPORTER_OTLP_METRICS_PROTOCOL", "http/protobuf"},
                            {"OTEL_EXPORTER_OTLP_LOGS_PROTOCOL", "http/protobuf"}}),
            "");
}

TEST(OtlpSettings, EachCollectorIsItsOwnInstanceUnlessTheUserNamesOne) {
  const auto resource = settings_of({}).resource;
  EXPECT_EQ(resource.at("service.name"), "hookline");
  EXPECT_EQ(resource.at("service.instance.id").size(), 36);
  EXPECT_NE(resource.at("service.instance.id"), settings_of({}).resource["service.instance.id"]);
  const char* const list = "service.name=a,service.instance.id=i,host.name=h,team=x%20%ff";
  EXPECT_EQ(settings_of({{"OTEL_RESOURCE_ATTRIBUTES", list}, {"OTEL_SERVICE_NAME", "b"}}).resource,
            (Environment{{"service.name", "b"},
                         {"service.instance.id", "i"},
                         {"host.name", "h"},
                         {"team", "x \uFFFD"}}));
}

Point point_of(const std::string& runtime, Labels labels = {}, double value = 0) {
  return {std::make_shared<const Labels>(Labels{{"runtime", runtime}}), std::move(labels),
          WallClock::time_point{5s}, value};
}

Metrics collections() {
  Metric durations{"hookline_gc_duration_seconds", MetricKind::histogram, "help", "s"};
  durations.points = {point_of("hotspot", {{"collector", "Copy"}}),
                      point_of("cpython", {{"collector", "generation 0"}}),
                      point_of("ruby", {{"collector", "mark and sweep"}})};
  for (Point& point : durations.points) point.histogram = {{3, 4}, 1'500'000'000};
  return {durations};
}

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
      render_prometheus(metrics),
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

std::string complaint(std::int64_t number, const std::string& message) {
  std::string bytes;
  protozero::pbf_writer writer{bytes};
  writer.add_int64(1, number);
  writer.add_string(2, message);
  return bytes;
}

std::string partial_success(std::int64_t rejected, const std::string& message) {
  std::string bytes;
  protozero::pbf_writer{bytes}.add_message(1, complaint(rejected, message));
  return bytes;
}

Verdict verdict_on(long status, const std::string& body = "",
                   const std::string& type = "application/x-protobuf") {
  return judge({.status = status, .content_type = type, .body = body},
               settings_of({{headers, "a=Bearer%20token"}}, "http://u:password@c?key=value"));
}

TEST(OtlpVerdict, OnlyFourStatusCodesAreRetried) {
  std::vector<long> retried;
  for (long status = 200; status < 600; ++status) {
    const Kind kind = verdict_on(status).kind;
    if (kind == Kind::retry) retried.push_back(status);
    EXPECT_EQ(kind == Kind::accepted, status < 300) << status;
  }
  EXPECT_THAT(retried, ElementsAre(429, 502, 503, 504));
}

TEST(OtlpVerdict, RejectedPointsAreARefusalAndAWarningIsNot) {
  const Verdict partial = verdict_on(200, partial_success(3, "too old"));
  EXPECT_EQ(partial.kind, Kind::refused);
  EXPECT_EQ(partial.text, "it rejected 3 of the points: \"too old\"");
  const Verdict warning = verdict_on(200, partial_success(0, "mind"));
  EXPECT_EQ(warning.kind, Kind::accepted);
  EXPECT_THAT(warning.text, HasSubstr("mind"));
  EXPECT_EQ(verdict_on(200, partial_success(0, "")).text, "");
  EXPECT_EQ(verdict_on(200, "<html>", "text/html").kind, Kind::refused);
}

TEST(OtlpVerdict, TheServersTextIsEscapedShortenedAndWithoutSecrets) {
  EXPECT_EQ(verdict_on(400, complaint(3, "\x1b[2J\ntoken password key=value")).text,
            R"(it answered HTTP 400: "\x1b[2J\x0a*** *** ***")");
  EXPECT_LT(verdict_on(500, std::string(100'000, 'x'), "text/plain").text.size(), 300);
  EXPECT_EQ(verdict_on(400, "\x12\xff\xff").text, "it answered HTTP 400");
}

TEST(OtlpVerdict, TheDelayDoublesUpToACapAndObeysRetryAfter) {
  EXPECT_EQ(retry_delay(1, 0s, 0), 250ms);
  EXPECT_EQ(retry_delay(1, 0s, 1), 500ms);
  EXPECT_EQ(retry_delay(4, -5s, 1), 4s);
  EXPECT_EQ(retry_delay(100'000, 0s, 1), 30s);
  EXPECT_EQ(retry_delay(1, 90s, 1), 90s);
  EXPECT_EQ(retry_delay(1, std::chrono::seconds::max(), 1), 1h);
}

// A loopback port that refuses connections, or takes them and never answers.
// tests/e2e/outputs/test_otlp.py has the endpoints that do answer.
class OtlpExporterTest : public testing::Test {
 protected:
  void SetUp() override {
    setenv("no_proxy", "*", 1);
    sockaddr_in address{
        .sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
    socklen_t size = sizeof address;
    ASSERT_EQ(bind(port.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
    ASSERT_EQ(getsockname(port.get(), reinterpret_cast<sockaddr*>(&address), &size), 0);
    settings = settings_of({}, fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port)));
    settings.interval = 1ms;
  }

  OtlpExporter::Hooks hooks(const std::function<Metrics()>& collect = collections) {
    return {[this, collect] {
              ++collected;
              return collect();
            },
            [this] { ++delivered; }, [this](const std::string& text) { said.push_back(text); }};
  }

  template <typename Condition>
  static bool comes_true(Condition condition) {
    const auto deadline = Clock::now() + 30s;
    while (!condition() && Clock::now() < deadline) std::this_thread::sleep_for(1ms);
    return condition();
  }

  Fd port{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  OtlpSettings settings;
  std::atomic<int> collected = 0;
  std::atomic<int> delivered = 0;
  std::vector<std::string> said;
};

TEST_F(OtlpExporterTest, ADeadEndpointIsReportedOnceAndTheBackoffOutlastsAPush) {
  settings.push_timeout = 100ms;
  const auto start = Clock::now();
  {
    const OtlpExporter exporter{settings, hooks()};
    ASSERT_TRUE(comes_true([&] { return exporter.totals().failed >= 3; }));
    EXPECT_GE(Clock::now() - start, 750ms);
    EXPECT_EQ(exporter.totals().delivered, 0);
  }
  EXPECT_EQ(delivered, 0);
  EXPECT_THAT(said, ElementsAre(HasSubstr("cannot push to " + settings.shown_url),
                                HasSubstr("cannot make the last push")));
}

TEST_F(OtlpExporterTest, AFailureToCollectIsReportedAndSurvived) {
  {
    const OtlpExporter exporter{settings, hooks([]() -> Metrics { throw Error{"no map"}; })};
    ASSERT_TRUE(comes_true([&] { return exporter.totals().failed >= 3; }));
  }
  EXPECT_THAT(said, ElementsAre(HasSubstr("no map"), HasSubstr("last push")));
}

TEST_F(OtlpExporterTest, ASlowCollectStillLeavesTimeForTheLastPush) {
  settings.interval = 24h;
  const auto slowly = [] {
    std::this_thread::sleep_for(700ms);
    return collections();
  };
  std::make_unique<OtlpExporter>(settings, hooks(slowly)).reset();
  EXPECT_THAT(said, testing::Contains(AllOf(HasSubstr("last push"), HasSubstr("listens there"))));
}

// With no timeouts, these two would hang if the destructor waited.
TEST_F(OtlpExporterTest, TheDestructorInterruptsATransferAndCollectsOnceMore) {
  ASSERT_EQ(listen(port.get(), 8), 0);
  settings.request_timeout = settings.push_timeout = 24h;
  {
    const OtlpExporter exporter{settings, hooks()};
    ASSERT_TRUE(comes_true([&] { return collected == 1; }));
  }
  EXPECT_EQ(collected, 2);
  EXPECT_EQ(delivered, 0);
}

TEST_F(OtlpExporterTest, TheDestructorLeavesBehindACallThatCannotBeInterrupted) {
  ASSERT_EQ(listen(port.get(), 8), 0);
  settings.url.replace(0, settings.url.find(':'), "https");
  settings.client_certificate = fmt::format("{}otlp-fifo-{}", testing::TempDir(), getpid());
  ASSERT_EQ(mkfifo(settings.client_certificate.c_str(), 0600), 0);
  {
    const OtlpExporter exporter{settings, hooks()};
    EXPECT_TRUE(comes_true([&] { return collected == 1; }));
  }
  unlink(settings.client_certificate.c_str());
  EXPECT_THAT(said, ElementsAre());
}

}  // namespace
}  // namespace hookline
