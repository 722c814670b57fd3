#include "outputs/otlp_support.h"

namespace hookline {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT";
const std::string metrics_endpoint = "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT";
const std::string headers = "OTEL_EXPORTER_OTLP_HEADERS";

std::string url_of(const OtlpVariables& environment,
                   const std::optional<std::string>& option = {}) {
  const auto settings = read_otlp_settings(environment, option, ignore_warning).metrics;
  return settings ? settings->url : "off";
}

std::string warnings_about(const OtlpVariables& environment,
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
  const auto logs_url = [](const OtlpVariables& environment) {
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

  const OtlpVariables grpc{{"OTEL_EXPORTER_OTLP_LOGS_PROTOCOL", "grpc"}};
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
            (OtlpVariables{{"service.name", "b"},
                           {"service.instance.id", "i"},
                           {"host.name", "h"},
                           {"team", "x \uFFFD"}}));
}

}  // namespace
}  // namespace hookline
