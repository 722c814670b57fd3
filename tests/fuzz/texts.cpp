// The small texts: those of /proc, and what a user or an OTLP server writes.
#include <algorithm>
#include <cmath>

#include "adapters/command_name.h"
#include "base/text.h"
#include "base/time.h"
#include "cli/setting_layers.h"
#include "fuzzing.h"
#include "outputs/checks/fail_condition.h"
#include "outputs/otlp/verdict.h"
#include "processes/cgroups.h"
#include "processes/proc_text.h"
#include "processes/systemd_unit.h"
#include "runtimes/cpython/service.h"
#include "runtimes/hotspot/service.h"
#include "runtimes/php/service.h"
#include "runtimes/ruby/service.h"
#include "sources/budget.h"

namespace hookline::fuzz {
namespace {

bool holds_only(const std::optional<std::string>& text, std::string_view letters) {
  return !text || text->find_first_not_of(letters) == std::string::npos;
}

void check_mappings(std::string_view input, Sharing sharing) {
  for (const Mapping& mapping : parse_mappings(input, sharing)) {
    const std::string line =
        fmt::format("{:x}-{:x} r--{} {:x} {} {} {}{}", mapping.start, mapping.end,
                    static_cast<char>(sharing), mapping.offset, mapping.file.device,
                    mapping.file.inode, mapping.path, mapping.is_deleted ? " (deleted)" : "");
    const std::vector<Mapping> again = parse_mappings(line, sharing);
    require(mapping.path.starts_with('/') && again.size() == 1 && again[0].path == mapping.path &&
                again[0].file == mapping.file && again[0].start == mapping.start,
            "a mapping is read again from its own line", line);
  }
}

// A process chooses its own name, brackets and all.
void check_start_behind_name(std::string_view name) {
  const std::string stat =
      fmt::format("7 ({}) S 1 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 4711 8192 2\n", name);
  require(parse_start_ticks(stat) == 4711, "a name cannot change the start time", stat);
}

// Lines of NAME=VALUE.
std::map<std::string, std::string> environment_in(std::string_view input) {
  std::map<std::string, std::string> environment;
  for (const std::string_view line : split(input.substr(0, input.find('\0')), '\n')) {
    const size_t equals = line.find('=');
    environment.emplace(line.substr(0, equals), line.substr(equals + 1));
  }
  return environment;
}

void check_otlp_settings(const std::map<std::string, std::string>& environment) {
  // It opens the files that these name, and a fuzzer must not choose paths.
  for (const auto& [name, value] : environment) {
    if (name.ends_with("CERTIFICATE") || name.ends_with("KEY")) return;
  }
  const OtlpSignals signals = read_otlp_settings(environment, {}, [](const std::string& warning) {
    require(warning.find('\n') == std::string::npos, "a warning is one line", warning);
  });
  for (const auto& settings : {signals.metrics, signals.logs}) {
    if (!settings) continue;
    const OtlpSettings& read = *settings;
    for (const auto& [name, value] : read.headers)
      require((name + value).find_first_of({"\r\n\0", 3}) == std::string::npos,
              "a header stays on its line", name + value);
    for (const auto& [name, value] : read.resource)
      require(valid_utf8(name) == name && valid_utf8(value) == value, "a resource is valid UTF-8");
    require(read.shown_url.find('?') == std::string::npos, "a query is not shown", read.shown_url);
    require(read.interval.count() > 0, "pushes are apart");
  }
}

void check_otlp_answer(std::string_view body) {
  for (const char* type : {"application/x-protobuf", "application/json", "text/html"}) {
    for (const long status : {200, 400}) {
      const Verdict verdict = judge({.status = status, .content_type = type, .body{body}},
                                    {.url = "http://127.0.0.1", .shown_url = "http://127.0.0.1"});
      require(printable(verdict.text) == verdict.text && verdict.text.size() < 8192,
              "what a server says is short and safe to print", verdict.text);
    }
  }
}

void check_serve_settings(std::string_view input, std::map<std::string, std::string> environment) {
  const std::vector<KnownSetting> known{{"pid", true},     {"cgroup"}, {"events", true},
                                        {"adapter", true}, {"listen"}, {"max-overhead"}};
  const auto check = [&](const std::optional<std::string>& file) {
    const auto read = unless_refused([&] { return read_setting_layers(known, environment, file); });
    for (const Setting& setting : read.value_or(std::vector<Setting>{})) {
      const auto kind = std::ranges::find(known, setting.name, &KnownSetting::name);
      require(kind != known.end() && (kind->is_list || setting.values.size() == 1),
              "a setting is a known one, and only a list has other than one value", setting.name);
    }
  };
  check(std::nullopt);
  environment.clear();
  check(file_with(input).path());
}

}  // namespace

void proc_text(std::string_view input) {
  check_mappings(input, Sharing::unshared);
  check_mappings(input, Sharing::shared);
  require(status_field(input, "Seccomp").find('\n') == std::string_view::npos,
          "a field of a status is one line");
  parse_start_ticks(input);
  check_start_behind_name(input.substr(0, 15));

  const Container container = parse_container(input);
  require(holds_only(container.id, "0123456789abcdef") &&
              holds_only(container.pod_uid, "0123456789abcdef-"),
          "a container's names are hexadecimal");
  const size_t middle = std::min(input.find('\0'), input.size());
  find_hierarchy("0:31", input.substr(0, middle), input.substr(std::min(middle + 1, input.size())));

  const std::vector<std::string_view> parts = split(input, '\0');
  const std::vector<std::string> words(parts.begin(), parts.end());
  if (words.empty()) return;
  const std::string name = command_name(words[0], words, built_in_adapters());
  require(name.find_first_of("=:@", base_name(words[0]).size()) == std::string::npos,
          "a command's name holds no option's value", name);

  for (const char* controller : {"cpu", ""}) {
    require(find_cgroup_path(input, controller).value_or("").find('\n') == std::string::npos,
            "a cgroup's path is one line");
  }

  const StartUp start_up{words[0], words, words};
  std::vector<std::string> services{service_of_unit(input), service_in_environment(start_up)};
  for (const auto name_service :
       {cpython::name_service, hotspot::name_service, php::name_service, ruby::name_service}) {
    const ServiceClue clue = name_service(start_up);
    services.insert(services.end(), {clue.declared, clue.name, clue.fallback});
  }
  for (const std::string& service : services)
    require(service.find_first_of("=\n") == std::string::npos && valid_utf8(service) == service,
            "a service's name is plain text, and holds no other setting", service);
}

void settings(std::string_view input) {
  if (const auto duration = unless_refused([&] { return parse_duration(input); }))
    require(parse_duration(fmt::format("{}ns", duration->count())).count() > 0, "time is positive");
  if (const auto budget = unless_refused([&] { return parse_budget(input); }); budget && *budget)
    require(**budget > 0 && **budget <= 1, "a budget is a share of one core");
  if (const auto condition = unless_refused([&] { return parse_fail_condition(input); }))
    require(std::isfinite(condition->limit) && condition->percent <= 100,
            "a condition has a finite limit");
  const std::map<std::string, std::string> environment = environment_in(input);
  check_otlp_settings(environment);
  check_otlp_answer(input);
  check_serve_settings(input, environment);
}

}  // namespace hookline::fuzz
