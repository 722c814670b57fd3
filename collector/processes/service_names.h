// The name of the service that a process belongs to, which tells two Tomcats or two pools apart.
//
// Several places can hold a name. The first of these that has one decides:
//
//   1. OpenTelemetry's setting, so that hookline's figures match the process's traces;
//   2. the name that a server was given, such as a pool of PHP-FPM. One systemd unit can run many;
//   3. the systemd unit;
//   4. a name that a server falls back on and that many share, such as gunicorn's `app:app`.
//
// A command line and an environment hold secrets. Only these few values are taken from them, and
// each passes through `service_name_from`.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace hookline {

struct StartUp;

// Some servers write a title over their command line, and their name is only in that title.
enum class Title : std::uint8_t {
  never,
  possible,     // it may set one at any time during its start
  imminent,     // it is about to set one
  in_children,  // each process that it forks is about to set one
  set
};

// What a runtime can tell from a command line and an environment. Any name may be empty.
struct ServiceClue {
  std::string declared{};  // a setting that OpenTelemetry's SDK prefers to the environment
  std::string name{};
  std::string fallback{};
  Title title = Title::never;

  bool operator==(const ServiceClue&) const = default;
};

using ServiceNamer = ServiceClue (*)(const StartUp&);

// All the names that one program of a process has.
struct ServiceNames {
  std::string of_environment{};
  std::string unit{};
  std::map<std::string, ServiceClue> clues{};  // by runtime, since a process may turn out to be any

  [[nodiscard]] std::optional<std::string> best_for(const std::string& runtime) const;
};

// Empty if the text is too long for a name, or looks as if another setting has run into it.
std::string service_name_from(std::string_view text);

// From a list in the form of OTEL_RESOURCE_ATTRIBUTES.
std::string service_in_attributes(std::string_view attributes);

// From OTEL_SERVICE_NAME, or else from OTEL_RESOURCE_ATTRIBUTES.
std::string service_in_environment(const StartUp& start_up);

}  // namespace hookline
