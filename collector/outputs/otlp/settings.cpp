#include "outputs/otlp/settings.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <climits>
#include <random>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace hookline {
namespace {

using Environment = std::map<std::string, std::string>;
using Pairs = std::vector<std::pair<std::string, std::string>>;
using std::chrono::milliseconds;

constexpr size_t nowhere = std::string_view::npos;

struct Setting {
  std::string name;
  std::string value;
};

// An empty variable counts as unset.
std::optional<Setting> variable(const Environment& environment, const std::string& name) {
  const auto found = environment.find(name);
  if (found == environment.end() || trim(found->second).empty()) return std::nullopt;
  return Setting{name, std::string{trim(found->second)}};
}

std::optional<Setting> exporter_variable(const Environment& environment, std::string_view suffix) {
  auto own = variable(environment, fmt::format("OTEL_EXPORTER_OTLP_METRICS_{}", suffix));
  return own ? own : variable(environment, fmt::format("OTEL_EXPORTER_OTLP_{}", suffix));
}

std::string lower_case(std::string_view text) {
  std::string lower{text};
  for (char& letter : lower) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return lower;
}

bool is_control(char byte) { return std::iscntrl(static_cast<unsigned char>(byte)) != 0; }

// Letters, digits and the given marks, and at least one.
bool is_word(std::string_view text, std::string_view marks) {
  return !text.empty() && std::ranges::all_of(text, [marks](char byte) {
    return std::isalnum(static_cast<unsigned char>(byte)) != 0 || marks.find(byte) != nowhere;
  });
}

[[noreturn]] void refuse(const Setting& setting, std::string_view advice) {
  throw UsageError{"{} is '{}': {}", setting.name, printable(setting.value), advice};
}

// A setting that `read` refuses is left as it was.
template <typename Read>
void read_or_ignore(const std::optional<Setting>& setting, const Warn& warn, Read read) {
  try {
    if (setting) read(*setting);
  } catch (const UsageError& error) {
    warn(fmt::format("{}; it is ignored", error.what()));
  }
}

// Works on a malformed URL too.
std::string without_secrets(std::string_view url) {
  const size_t scheme_end = url.find("://");
  const size_t start =
      scheme_end != nowhere && is_word(url.substr(0, scheme_end), "+-.") ? scheme_end + 3 : 0;
  const size_t query = url.find_first_of("?#");
  const size_t at = url.rfind('@');
  const size_t host = at == nowhere ? start : at + 1;
  const std::string_view rest = query < host ? "…" : url.substr(0, query).substr(host);
  return printable(fmt::format("{}{}", url.substr(0, start), rest));
}

std::optional<std::string_view> fault_in_host(std::string_view host) {
  const size_t colon = host.find(':', host.starts_with('[') ? host.find(']') : 0);
  const std::string_view name = host.substr(0, colon);
  const bool is_ipv6 = name.starts_with('[') && name.ends_with(']') &&
                       is_word(name.substr(1, name.size() - 2), ":.%");
  if (!is_ipv6 && !is_word(name, "-._")) return "it has no valid host";
  const std::string_view port = colon == nowhere ? "" : host.substr(colon + 1);
  if (!port.empty() && parse_integer<std::uint16_t>(port).value_or(0) == 0) {
    return "its port is not a number from 1 to 65535";
  }
  return std::nullopt;
}

std::string metrics_url(const Setting& endpoint, bool is_base) {
  const std::string_view url = endpoint.value;
  const auto bad_url = [&](std::string_view fault) {
    return UsageError{"{} is '{}': {}; give a URL such as http://collector:4318{}", endpoint.name,
                      without_secrets(url), fault, is_base ? "" : "/v1/metrics"};
  };
  const size_t scheme_end = url.find("://");
  const std::string scheme = lower_case(url.substr(0, scheme_end));
  if (scheme_end == nowhere || (scheme != "http" && scheme != "https")) {
    throw bad_url("it does not start with http:// or https://");
  }
  if (url.find(' ') != nowhere || std::ranges::any_of(url, is_control)) {
    throw bad_url("it has a space or a control character");
  }
  std::string_view rest = url.substr(scheme_end + 3);
  const std::string_view authority = rest.substr(0, rest.find_first_of("/?#"));
  rest.remove_prefix(authority.size());
  if (rest.find('@') != nowhere || authority.find('@') != authority.rfind('@')) {
    throw bad_url("@ may only stand before the host, and a password must be percent-encoded");
  }
  if (const auto fault = fault_in_host(authority.substr(authority.find('@') + 1))) {
    throw bad_url(*fault);
  }
  rest = rest.substr(0, rest.find('#'));
  std::string path{rest.substr(0, rest.find('?'))};
  const std::string_view query = rest.substr(path.size());
  if (path.empty() || (is_base && !path.ends_with('/'))) path += '/';
  return fmt::format("{}://{}{}{}{}", scheme, authority, path, is_base ? "v1/metrics" : "", query);
}

struct Exporters {
  bool otlp = false;
  bool other = false;
  bool none = false;
};

Exporters named_exporters(const Environment& environment, const Warn& warn) {
  Exporters named;
  const auto list = variable(environment, "OTEL_METRICS_EXPORTER");
  if (!list) return named;
  for (const std::string_view entry : split(list->value, ',')) {
    const std::string name = lower_case(trim(entry));
    if (name == "otlp") {
      named.otlp = true;
    } else if (name == "prometheus" || name == "console" || name == "logging" ||
               name == "otlp/stdout") {
      named.other = true;  // a sidecar may share these with its application
    } else if (name == "none") {
      named.none = true;
    } else if (!name.empty()) {
      warn(fmt::format("{} has '{}': use otlp, prometheus or none; it is ignored", list->name,
                       printable(name)));
    }
  }
  return named;
}

bool is_true(const Setting& setting) {
  const std::string word = lower_case(setting.value);
  if (word != "true" && word != "false") refuse(setting, "use true or false");
  return word == "true";
}

std::optional<std::string> chosen_url(const Environment& environment,
                                      const std::optional<std::string>& url_of_option,
                                      const Warn& warn) {
  bool is_disabled = false;
  read_or_ignore(variable(environment, "OTEL_SDK_DISABLED"), warn,
                 [&](const Setting& setting) { is_disabled = is_true(setting); });
  if (is_disabled) return std::nullopt;
  const Exporters named = named_exporters(environment, warn);
  if (named.none) return std::nullopt;
  if (url_of_option) return url_of_option;
  // Then an endpoint in the environment is meant for other signals.
  if (named.other && !named.otlp) return std::nullopt;
  if (const auto given = exporter_variable(environment, "ENDPOINT")) {
    return metrics_url(*given, given->name == "OTEL_EXPORTER_OTLP_ENDPOINT");
  }
  if (named.otlp) return "http://localhost:4318/v1/metrics";
  return std::nullopt;
}

// It names the entry by number, because any part of a malformed one may be a secret.
UsageError bad_entry(const Setting& list, size_t index, std::string_view fault) {
  return UsageError{"entry {} of {} {}", index + 1, list.name, fault};
}

std::optional<std::string> percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      decoded += text[at];
      continue;
    }
    const auto byte = parse_integer<unsigned char>(text.substr(at + 1, 2), 16);
    if (!byte || at + 2 >= text.size()) return std::nullopt;
    decoded += static_cast<char>(*byte);
    at += 2;
  }
  return decoded;
}

Pairs read_pairs(const Setting& list) {
  Pairs pairs;
  for (const std::string_view entry : split(list.value, ',')) {
    if (trim(entry).empty()) continue;
    const size_t equals = entry.find('=');
    if (equals == nowhere || trim(entry.substr(0, equals)).empty()) {
      throw bad_entry(list, pairs.size(), "is not name=value; write a comma in a value as %2C");
    }
    auto name = percent_decoded(trim(entry.substr(0, equals)));
    auto value = percent_decoded(trim(entry.substr(equals + 1)));
    if (!name || !value) {
      throw bad_entry(list, pairs.size(), "has a % without two hex digits; write a % as %25");
    }
    pairs.emplace_back(std::move(*name), std::move(*value));
  }
  return pairs;
}

Pairs read_headers(const Setting& list) {
  constexpr std::array<std::string_view, 4> reserved{"content-type", "content-length",
                                                     "content-encoding", "transfer-encoding"};
  Pairs headers = read_pairs(list);
  for (size_t index = 0; index < headers.size(); ++index) {
    const auto& [name, value] = headers[index];
    if (!is_word(name, "!#$%&'*+-.^_`|~")) {
      throw bad_entry(list, index, "does not start with a header's name; write name=value");
    }
    if (std::ranges::count(reserved, lower_case(name)) != 0) {
      throw bad_entry(list, index, fmt::format("sets {}, which hookline sets; remove it", name));
    }
    if (std::ranges::any_of(value, is_control)) {
      throw bad_entry(list, index, "has a line break or another control character; remove it");
    }
  }
  return headers;
}

void require_only(const Setting& setting, std::string_view value) {
  if (lower_case(setting.value) != value)
    refuse(setting, fmt::format("hookline supports only {0}, so set it to {0} or unset it", value));
}

// A word that names no protocol is ignored. The others mean an endpoint that speaks something else.
void check_protocol(const Environment& environment, const Warn& warn) {
  for (const char* name : {"OTEL_EXPORTER_OTLP_METRICS_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"}) {
    const auto protocol = variable(environment, name);
    if (!protocol) continue;
    const auto check = [](const Setting& setting) { require_only(setting, "http/protobuf"); };
    const std::string word = lower_case(protocol->value);
    if (word == "http/protobuf" || word == "grpc" || word == "http/json") return check(*protocol);
    read_or_ignore(protocol, warn, check);
  }
}

bool wants_gzip(const Setting& compression) {
  const std::string name = lower_case(compression.value);
  if (name != "gzip" && name != "none") refuse(compression, "use gzip or none");
  return name == "gzip";
}

milliseconds read_milliseconds(const Setting& setting, int least) {
  const auto count = parse_integer<int>(setting.value);
  if (!count || *count < least) {
    refuse(setting,
           fmt::format("give milliseconds, as a whole number from {} to {}", least, INT_MAX));
  }
  // Zero is a timeout that never comes.
  return milliseconds{*count == 0 ? INT_MAX : *count};
}

std::string readable_path(const std::optional<Setting>& path) {
  if (!path) return {};
  if (!open_regular(path->value)) {
    refuse(*path, fmt::format("{}; give the path of a PEM file", why_not_opened(errno)));
  }
  return path->value;
}

void read_tls_files(const Environment& environment, OtlpSettings& settings) {
  const auto key = exporter_variable(environment, "CLIENT_KEY");
  settings.certificate = readable_path(exporter_variable(environment, "CERTIFICATE"));
  settings.client_certificate = readable_path(exporter_variable(environment, "CLIENT_CERTIFICATE"));
  settings.client_key = readable_path(key);
  if (key && settings.client_certificate.empty()) {
    refuse(*key, "a key needs its certificate; set OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE too");
  }
}

std::string random_uuid() {
  std::random_device random;
  const auto bits = [&random](unsigned count) { return random() >> (32 - count); };
  return fmt::format("{:08x}-{:04x}-4{:03x}-{:04x}-{:04x}{:08x}", bits(32), bits(16), bits(12),
                     0x8000U | bits(14), bits(16), bits(32));
}

// Collectors in different containers can share a host name and see the same PIDs, so only a random
// instance keeps their streams apart.
std::map<std::string, std::string> read_resource(const Environment& environment, const Warn& warn) {
  std::map<std::string, std::string> resource{{"service.name", "hookline"},
                                              {"service.instance.id", random_uuid()}};
  if (std::array<char, HOST_NAME_MAX + 1> host{}; gethostname(host.data(), host.size()) == 0) {
    resource["host.name"] = valid_utf8(host.data());
  }
  read_or_ignore(variable(environment, "OTEL_RESOURCE_ATTRIBUTES"), warn, [&](const Setting& list) {
    for (const auto& [name, value] : read_pairs(list)) {
      if (!value.empty()) resource[valid_utf8(name)] = valid_utf8(value);
    }
  });
  if (const auto name = variable(environment, "OTEL_SERVICE_NAME")) {
    resource["service.name"] = valid_utf8(name->value);
  }
  return resource;
}

// Throws UsageError for a setting that no push can do without.
OtlpSettings settings_for_url(const std::string& url, const Environment& environment,
                              const Warn& warn) {
  check_protocol(environment, warn);
  OtlpSettings settings{url, without_secrets(url)};
  // To ignore one of these would be to trust other servers than the user chose.
  if (url.starts_with("https:")) read_tls_files(environment, settings);

  // The variable for metrics is read last, so it wins unless it is ignored.
  const auto read_both = [&](std::string_view suffix, const auto& read) {
    for (const char* prefix : {"OTEL_EXPORTER_OTLP_", "OTEL_EXPORTER_OTLP_METRICS_"})
      read_or_ignore(variable(environment, fmt::format("{}{}", prefix, suffix)), warn, read);
  };
  const auto time_into = [](milliseconds& time, int least) {
    return [&time, least](const Setting& setting) { time = read_milliseconds(setting, least); };
  };
  // Not read_both: the general headers may hold the credentials of another endpoint.
  read_or_ignore(exporter_variable(environment, "HEADERS"), warn,
                 [&](const Setting& list) { settings.headers = read_headers(list); });
  read_both("COMPRESSION", [&](const Setting& name) { settings.gzip = wants_gzip(name); });
  read_both("TIMEOUT", time_into(settings.request_timeout, 0));
  read_or_ignore(variable(environment, "OTEL_METRIC_EXPORT_INTERVAL"), warn,
                 time_into(settings.interval, 1));
  read_or_ignore(variable(environment, "OTEL_METRIC_EXPORT_TIMEOUT"), warn,
                 time_into(settings.push_timeout, 0));
  read_or_ignore(variable(environment, "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE"), warn,
                 [](const Setting& setting) { require_only(setting, "cumulative"); });
  settings.resource = read_resource(environment, warn);
  return settings;
}

}  // namespace

std::optional<OtlpSettings> read_otlp_settings(const Environment& environment,
                                               const std::optional<std::string>& endpoint,
                                               const Warn& warn) {
  std::optional<std::string> url_of_option;
  if (endpoint) url_of_option = metrics_url({"--otlp-endpoint", *endpoint}, true);
  try {
    const auto url = chosen_url(environment, url_of_option, warn);
    if (url) return settings_for_url(*url, environment, warn);
  } catch (const UsageError& error) {
    warn(fmt::format("{}; nothing is pushed by OTLP", error.what()));
  }
  return std::nullopt;
}

}  // namespace hookline
