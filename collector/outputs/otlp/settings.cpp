#include "outputs/otlp/settings.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <climits>
#include <random>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "base/percent.h"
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

// How a signal is spelled in the variables and in a URL.
struct SignalNames {
  OtlpSignal signal;
  const char* word;
  const char* path;
  const char* choices;  // of its exporter

  [[nodiscard]] std::string own(std::string_view suffix) const {
    return fmt::format("OTEL_EXPORTER_OTLP_{}_{}", word, suffix);
  }
};

constexpr SignalNames of_metrics{OtlpSignal::metrics, "METRICS", "v1/metrics",
                                 "otlp, prometheus or none"};
constexpr SignalNames of_logs{OtlpSignal::logs, "LOGS", "v1/logs", "otlp or none"};

// An empty variable counts as unset.
std::optional<Setting> variable(const Environment& environment, const std::string& name) {
  const auto found = environment.find(name);
  if (found == environment.end() || trim(found->second).empty()) return std::nullopt;
  return Setting{name, std::string{trim(found->second)}};
}

std::optional<Setting> exporter_variable(const Environment& environment, const SignalNames& names,
                                         std::string_view suffix) {
  auto own = variable(environment, names.own(suffix));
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

std::string signal_url(const Setting& endpoint, const SignalNames& names, bool is_base) {
  const std::string_view url = endpoint.value;
  const auto bad_url = [&](std::string_view fault) {
    return UsageError{"{} is '{}': {}; give a URL such as http://collector:4318{}", endpoint.name,
                      without_secrets(url), fault, is_base ? "" : std::string{'/'} + names.path};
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
  return fmt::format("{}://{}{}{}{}", scheme, authority, path, is_base ? names.path : "", query);
}

struct Exporters {
  bool otlp = false;
  bool other = false;
  bool none = false;
};

Exporters named_exporters(const Environment& environment, const SignalNames& names,
                          const Warn& warn) {
  Exporters named;
  const auto list = variable(environment, fmt::format("OTEL_{}_EXPORTER", names.word));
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
      warn(fmt::format("{} has '{}': use {}; it is ignored", list->name, printable(name),
                       names.choices));
    }
  }
  return named;
}

bool is_true(const Setting& setting) {
  const std::string word = lower_case(setting.value);
  if (word != "true" && word != "false") refuse(setting, "use true or false");
  return word == "true";
}

std::optional<std::string> chosen_url(const Environment& environment, const SignalNames& names,
                                      const std::optional<std::string>& url_of_option,
                                      const Warn& warn) {
  bool is_disabled = false;
  read_or_ignore(variable(environment, "OTEL_SDK_DISABLED"), warn,
                 [&](const Setting& setting) { is_disabled = is_true(setting); });
  if (is_disabled) return std::nullopt;
  Exporters named = named_exporters(environment, names, warn);
  // A sidecar may share its application's endpoint. Where it is told to send no metrics there, it
  // sends log records only if they are asked for by name.
  if (names.signal == OtlpSignal::logs && !named.otlp && !named.other && !named.none &&
      !variable(environment, names.own("ENDPOINT"))) {
    const Exporters metrics = named_exporters(environment, of_metrics, warn);
    named = {.other = metrics.other && !metrics.otlp, .none = metrics.none};
  }
  if (named.none) return std::nullopt;
  if (url_of_option) return url_of_option;
  // Then an endpoint in the environment is meant for other signals.
  if (named.other && !named.otlp) return std::nullopt;
  if (const auto given = exporter_variable(environment, names, "ENDPOINT")) {
    return signal_url(*given, names, given->name == "OTEL_EXPORTER_OTLP_ENDPOINT");
  }
  if (named.otlp) return std::string{"http://localhost:4318/"} + names.path;
  return std::nullopt;
}

// It names the entry by number, because any part of a malformed one may be a secret.
UsageError bad_entry(const Setting& list, size_t index, std::string_view fault) {
  return UsageError{"entry {} of {} {}", index + 1, list.name, fault};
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
void check_protocol(const Environment& environment, const SignalNames& names, const Warn& warn) {
  for (const std::string& name :
       {names.own("PROTOCOL"), std::string{"OTEL_EXPORTER_OTLP_PROTOCOL"}}) {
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

void read_tls_files(const Environment& environment, const SignalNames& names,
                    OtlpSettings& settings) {
  const auto key = exporter_variable(environment, names, "CLIENT_KEY");
  settings.certificate = readable_path(exporter_variable(environment, names, "CERTIFICATE"));
  settings.client_certificate =
      readable_path(exporter_variable(environment, names, "CLIENT_CERTIFICATE"));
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
  std::map<std::string, std::string> resource{{"service.instance.id", random_uuid()}};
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

auto time_into(milliseconds& time, int least) {
  return [&time, least](const Setting& setting) { time = read_milliseconds(setting, least); };
}

void read_metrics_schedule(const Environment& environment, OtlpSettings& settings,
                           const Warn& warn) {
  read_or_ignore(variable(environment, "OTEL_METRIC_EXPORT_INTERVAL"), warn,
                 time_into(settings.interval, 1));
  read_or_ignore(variable(environment, "OTEL_METRIC_EXPORT_TIMEOUT"), warn,
                 time_into(settings.push_timeout, 0));
  read_or_ignore(variable(environment, of_metrics.own("TEMPORALITY_PREFERENCE")), warn,
                 [](const Setting& setting) { require_only(setting, "cumulative"); });
}

// The specification calls these the settings of the batch log record processor.
void read_logs_schedule(const Environment& environment, OtlpSettings& settings, const Warn& warn) {
  const auto count_into = [](size_t& count) {
    return [&count](const Setting& setting) {
      constexpr size_t most = 1'000'000;
      const size_t given = parse_integer<size_t>(setting.value).value_or(0);
      if (given == 0 || given > most)
        refuse(setting, fmt::format("give a number of records, from 1 to {}", most));
      count = given;
    };
  };
  settings.interval = milliseconds{1000};
  read_or_ignore(
      variable(environment, "OTEL_BLRP_SCHEDULE_DELAY"), warn, [&](const Setting& delay) {
        settings.interval = delay.value == "0" ? milliseconds{1} : read_milliseconds(delay, 1);
      });
  read_or_ignore(variable(environment, "OTEL_BLRP_EXPORT_TIMEOUT"), warn,
                 time_into(settings.push_timeout, 0));
  read_or_ignore(variable(environment, "OTEL_BLRP_MAX_QUEUE_SIZE"), warn,
                 count_into(settings.max_queue));
  read_or_ignore(variable(environment, "OTEL_BLRP_MAX_EXPORT_BATCH_SIZE"), warn,
                 count_into(settings.max_batch));
  settings.max_batch = std::min(settings.max_batch, settings.max_queue);
}

// Throws UsageError for a setting that no push can do without.
OtlpSettings settings_for_url(const std::string& url, const Environment& environment,
                              const SignalNames& names, const Warn& warn) {
  check_protocol(environment, names, warn);
  OtlpSettings settings{.url = url, .shown_url = without_secrets(url), .signal = names.signal};
  // To ignore one of these would be to trust other servers than the user chose.
  if (url.starts_with("https:")) read_tls_files(environment, names, settings);

  // The signal's own variable is read last, so it wins unless it is ignored.
  const auto read_both = [&](std::string_view suffix, const auto& read) {
    for (const std::string& name :
         {fmt::format("OTEL_EXPORTER_OTLP_{}", suffix), names.own(suffix)})
      read_or_ignore(variable(environment, name), warn, read);
  };
  // Not read_both: the general headers may hold the credentials of another endpoint.
  read_or_ignore(exporter_variable(environment, names, "HEADERS"), warn,
                 [&](const Setting& list) { settings.headers = read_headers(list); });
  read_both("COMPRESSION", [&](const Setting& name) { settings.gzip = wants_gzip(name); });
  read_both("TIMEOUT", time_into(settings.request_timeout, 0));
  (names.signal == OtlpSignal::logs ? read_logs_schedule : read_metrics_schedule)(environment,
                                                                                  settings, warn);
  settings.resource = read_resource(environment, warn);
  settings.has_own_service_name = !settings.resource.try_emplace("service.name", "hookline").second;
  return settings;
}

}  // namespace

OtlpSignals read_otlp_settings(const Environment& environment,
                               const std::optional<std::string>& endpoint, const Warn& warn) {
  // Both signals read the general variables.
  std::set<std::string> said;
  const Warn warn_once = [&](const std::string& text) {
    if (said.insert(text).second) warn(text);
  };
  std::vector<std::pair<std::string, const char*>> faults;  // each with what it turns off
  const auto read = [&](const SignalNames& names, const char* what) -> std::optional<OtlpSettings> {
    std::optional<std::string> url_of_option;
    if (endpoint) url_of_option = signal_url({"--otlp-endpoint", *endpoint}, names, true);
    try {
      const auto url = chosen_url(environment, names, url_of_option, warn_once);
      if (url) return settings_for_url(*url, environment, names, warn_once);
    } catch (const UsageError& error) {
      faults.emplace_back(error.what(), what);
    }
    return std::nullopt;
  };
  OtlpSignals signals{read(of_metrics, "no metrics are"), read(of_logs, "no log records are")};
  for (const auto& [fault, what] : faults)
    warn_once(fmt::format("{}; {} pushed by OTLP", fault,
                          signals.metrics || signals.logs ? what : "nothing is"));
  return signals;
}

}  // namespace hookline
