#include "outputs/otlp/verdict.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <protozero/pbf_reader.hpp>

#include "base/text.h"

namespace hookline {
namespace {

using namespace std::chrono_literals;
using Fault = OtlpAnswer::Fault;
using Kind = Verdict::Kind;

// An ExportMetricsPartialSuccess or an ExportLogsPartialSuccess. A google.rpc.Status has its
// message in the same field.
struct Complaint {
  std::int64_t rejected_points = 0;
  std::string message{};
};

Complaint read_complaint(const OtlpAnswer& answer, bool is_success) {
  using protozero::pbf_wire_type;
  if (!answer.content_type.starts_with("application/x-protobuf")) {
    const bool is_text = answer.content_type.starts_with("text/plain") ||
                         answer.content_type.starts_with("application/json");
    return {0, is_text && !is_success ? answer.body : ""};
  }
  Complaint complaint;
  try {
    protozero::pbf_reader reader{answer.body};
    if (is_success) {
      if (!reader.next(1, pbf_wire_type::length_delimited)) return {};
      reader = reader.get_message();
    }
    while (reader.next()) {
      if (reader.tag() == 1 && reader.wire_type() == pbf_wire_type::varint) {
        complaint.rejected_points = reader.get_int64();
      } else if (reader.tag() == 2 && reader.wire_type() == pbf_wire_type::length_delimited) {
        complaint.message = reader.get_string();
      } else {
        reader.skip();
      }
    }
  } catch (const protozero::exception&) {
    return {};  // the status code still holds
  }
  return complaint;
}

void hide(std::string& text, std::string_view secret) {
  constexpr std::string_view mask = "***";
  if (secret.size() <= mask.size()) return;
  for (size_t at = text.find(secret); at != std::string::npos; at = text.find(secret, at + 1)) {
    text.replace(at, secret.size(), mask);
  }
}

// A server may repeat the credentials that it refuses.
std::string quoted(std::string_view message, const OtlpSettings& settings) {
  std::string text{trim(message).substr(0, 16384)};
  if (text.empty()) return text;
  for (const auto& [name, value] : settings.headers) {
    hide(text, value);
    hide(text, std::string_view{value}.substr(value.rfind(' ') + 1));  // after "Bearer"
  }
  const std::string_view url = settings.url;
  if (const size_t at = url.find('@'); at != std::string_view::npos) {
    const std::string_view user = url.substr(0, at);
    hide(text, user.substr(user.find_last_of(":/") + 1));
  }
  if (const size_t query = url.find('?'); query != std::string_view::npos) {
    hide(text, url.substr(query + 1));
  }
  return fmt::format(": \"{}\"", shorten(printable(text.substr(0, 1024)), 200));
}

Verdict judge_fault(const OtlpAnswer& answer, const OtlpSettings& settings) {
  const std::string account = printable(answer.body);
  const char* const grpc_advice = settings.shown_url.find(":4317/") != std::string::npos
                                      ? "; 4317 is usually gRPC's port, and 4318 is HTTP's"
                                      : "";
  switch (answer.fault) {
    case Fault::timeout:
      return {Kind::retry, "timeout",
              "no answer in time (check the endpoint, or raise OTEL_EXPORTER_OTLP_TIMEOUT and "
              "OTEL_METRIC_EXPORT_TIMEOUT)"};
    case Fault::untrusted:
      return {Kind::refused, "untrusted",
              fmt::format("{} (check the host's name, and give the PEM file of its CA in "
                          "OTEL_EXPORTER_OTLP_CERTIFICATE)",
                          account)};
    case Fault::tls_files:
      return {Kind::refused, "tls files",
              fmt::format("{} (the certificates and the key must be PEM files, without a "
                          "passphrase)",
                          account)};
    case Fault::not_http:
      return {Kind::refused, "not http",
              fmt::format("the answer is not HTTP (check the scheme and the port{})", grpc_advice)};
    case Fault::too_large:
      return {Kind::refused, "too large",
              fmt::format("the answer is over {} MiB, and was discarded (check that this is an "
                          "OTLP receiver)",
                          HttpClient::answer_limit >> 20U)};
    default:
      return {Kind::retry, "no connection",
              fmt::format("{} (check the scheme, host and port, and that an OTLP/HTTP receiver "
                          "listens there{})",
                          account, grpc_advice)};
  }
}

std::string_view advice_for(long status, OtlpSignal signal) {
  if (status / 100 == 3) return " (redirects are not followed: give the final URL)";
  switch (status) {
    case 401:
    case 403: return " (check the credentials in OTEL_EXPORTER_OTLP_HEADERS)";
    case 404:
    case 405:
      if (signal == OtlpSignal::logs)
        return " (the receiver may take no logs; /v1/logs is added to any endpoint but "
               "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT)";
      return " (check the path: /v1/metrics is added to any endpoint but "
             "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT)";
    case 413: return " (let the receiver take requests of 4 MB)";
    case 415: return " (the receiver must take http/protobuf)";
    default: return "";
  }
}

}  // namespace

Verdict judge(const OtlpAnswer& answer, const OtlpSettings& settings) {
  if (answer.fault != Fault::none) return judge_fault(answer, settings);
  const long status = answer.status;
  const bool is_success = status / 100 == 2;
  const Complaint complaint = read_complaint(answer, is_success);
  const std::string message = quoted(complaint.message, settings);
  if (!is_success) {
    const bool passes = status == 429 || status == 502 || status == 503 || status == 504;
    return {passes ? Kind::retry : Kind::refused, std::to_string(status),
            fmt::format("it answered HTTP {}{}{}", status, message,
                        advice_for(status, settings.signal))};
  }
  if (answer.content_type.starts_with("text/html") && !answer.body.empty()) {
    return {Kind::refused, "web page",
            "it answered with a web page (check that this is an OTLP receiver)"};
  }
  const bool is_of_logs = settings.signal == OtlpSignal::logs;
  if (complaint.rejected_points > 0) {
    return {Kind::refused, "partial success",
            fmt::format("it rejected {} of the {}{}", complaint.rejected_points,
                        is_of_logs ? "records" : "points", message),
            static_cast<std::uint64_t>(complaint.rejected_points)};
  }
  if (message.empty()) return {};
  return {
      Kind::accepted, "warning",
      fmt::format("it took the {} with a warning{}", is_of_logs ? "records" : "metrics", message)};
}

std::chrono::milliseconds retry_delay(unsigned failures, std::chrono::seconds retry_after,
                                      double jitter) {
  const double ceiling_ms = std::min(250 * std::pow(2.0, failures), 30'000.0);
  const std::chrono::milliseconds backoff{std::lround(ceiling_ms * (1 + jitter) / 2)};
  // One wrong header must not silence the collector for good.
  const std::chrono::seconds asked = std::clamp<std::chrono::seconds>(retry_after, 0s, 1h);
  return std::max<std::chrono::milliseconds>(backoff, asked);
}

}  // namespace hookline
