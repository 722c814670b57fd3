// Where and how to push metrics and log records, from OpenTelemetry's standard environment
// variables.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace hookline {

enum class OtlpSignal : std::uint8_t { metrics, logs };

// Of one signal.
struct OtlpSettings {
  std::string url;        // may hold a secret
  std::string shown_url;  // without user, password and query: the one for messages
  std::vector<std::pair<std::string, std::string>> headers{};
  bool gzip = false;

  // Paths of PEM files, or empty.
  std::string certificate{};
  std::string client_certificate{};
  std::string client_key{};

  std::chrono::milliseconds interval{60'000};
  std::chrono::milliseconds request_timeout{10'000};
  std::chrono::milliseconds push_timeout{30'000};  // for all its requests and their retries

  std::map<std::string, std::string> resource{};
  std::string version{};  // hookline's, for the scope and User-Agent; the caller may set it

  OtlpSignal signal = OtlpSignal::metrics;
  bool has_own_service_name = false;  // the user has given the resource's service.name
  // Of metrics; the caller may set it. The points of a process that has a service then go in a
  // resource with that service.name.
  bool has_resource_per_service = false;
  size_t max_queue = 2048;  // these two are of log records
  size_t max_batch = 512;
};

// A signal that is not pushed is absent.
struct OtlpSignals {
  std::optional<OtlpSettings> metrics{};
  std::optional<OtlpSettings> logs{};
};

using Warn = std::function<void(const std::string&)>;

// `endpoint` is a base URL that wins over the variables, and a bad one
// throws UsageError. A bad variable only draws a warning, as OpenTelemetry's specification
// requires: it is ignored, or turns pushing off where a push without it would go wrong. Each call
// draws a new service.instance.id.
OtlpSignals read_otlp_settings(const std::map<std::string, std::string>& environment,
                               const std::optional<std::string>& endpoint, const Warn& warn);

}  // namespace hookline
