// Where and how to push metrics, from OpenTelemetry's standard environment variables.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace hookline {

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
};

using Warn = std::function<void(const std::string&)>;

// Nothing when pushing is off. `endpoint` is a base URL that wins over the variables, and a bad one
// throws UsageError. A bad variable only draws a warning, as OpenTelemetry's specification
// requires: it is ignored, or turns pushing off where a push without it would go wrong. Each call
// draws a new service.instance.id.
std::optional<OtlpSettings> read_otlp_settings(
    const std::map<std::string, std::string>& environment,
    const std::optional<std::string>& endpoint, const Warn& warn);

}  // namespace hookline
