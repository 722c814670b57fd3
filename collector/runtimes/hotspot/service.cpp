#include "runtimes/hotspot/service.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.h"
#include "processes/start_up.h"

namespace hookline::hotspot {
namespace {

// The JVM splits such a variable at spaces, except between quotes.
void append_options_of(std::string_view variable, std::vector<std::string>& options) {
  options.emplace_back();
  char quote = 0;
  for (const char letter : variable) {
    if (quote == 0 && std::isspace(static_cast<unsigned char>(letter)) != 0) {
      if (!options.back().empty()) options.emplace_back();
    } else if (quote == 0 ? letter == '"' || letter == '\'' : letter == quote) {
      quote = quote == 0 ? letter : '\0';
    } else {
      options.back() += letter;
    }
  }
}

// In the order in which the JVM reads them.
std::vector<std::string> options_of(const StartUp& start_up) {
  std::vector<std::string> options;
  append_options_of(start_up.variable("JAVA_TOOL_OPTIONS"), options);
  append_options_of(start_up.variable("JDK_JAVA_OPTIONS"), options);
  options.insert(options.end(), start_up.words.begin(), start_up.words.end());
  append_options_of(start_up.variable("_JAVA_OPTIONS"), options);
  return options;
}

std::string_view last_value_of(std::string_view prefix, const std::vector<std::string>& options) {
  std::string_view value;
  for (std::string_view option : options) {
    if (consume(option, prefix)) value = option;
  }
  return value;
}

// The last part of catalina.base. Where that is only "tomcat" or the like, as in /srv/shop/tomcat,
// the folder above it is what differs between two of them.
std::string tomcat_named(std::string_view base) {
  constexpr auto common =
      std::to_array<std::string_view>({"base", "catalina", "current", "latest"});
  constexpr auto of_system = std::to_array<std::string_view>(
      {"opt", "srv", "lib", "local", "share", "usr", "var", "home"});
  std::vector<std::string_view> folders = split(base, '/');
  std::erase(folders, ".");
  if (folders.empty() || folders.back() == "..") return {};
  std::string name{folders.back()};
  const bool is_common = name == "tomcat" || name.starts_with("apache-tomcat") ||
                         std::ranges::count(common, name) != 0;
  folders.pop_back();
  if (is_common && !folders.empty() && std::ranges::count(of_system, folders.back()) == 0)
    name.insert(0, std::string{folders.back()} + '/');
  return service_name_from(name);
}

}  // namespace

ServiceClue name_service(const StartUp& start_up) {
  const std::vector<std::string> options = options_of(start_up);
  const auto value = [&options](std::string_view prefix) { return last_value_of(prefix, options); };

  // OpenTelemetry's agent prefers a property to a variable, and a name to a list of attributes.
  ServiceClue clue{.declared = service_name_from(value("-Dotel.service.name="))};
  if (clue.declared.empty() && start_up.variable("OTEL_SERVICE_NAME").empty())
    clue.declared = service_in_attributes(value("-Dotel.resource.attributes="));

  for (const std::string_view name :
       {value("--spring.application.name="), value("-Dspring.application.name="),
        start_up.variable("SPRING_APPLICATION_NAME")}) {
    if (clue.name.empty()) clue.name = service_name_from(name);
  }
  if (clue.name.empty()) clue.name = tomcat_named(value("-Dcatalina.base="));
  return clue;
}

}  // namespace hookline::hotspot
