#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <atomic>
#include <protozero/pbf_writer.hpp>

#include "base/file.h"
#include "outputs/otlp/exporter.h"
#include "outputs/otlp/verdict.h"
#include "outputs/otlp_support.h"

namespace hookline {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using Kind = Verdict::Kind;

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
               settings_of({{"OTEL_EXPORTER_OTLP_HEADERS", "a=Bearer%20token"}},
                           "http://u:password@c?key=value"));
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
