#include "processes/service_names.h"

#include <algorithm>
#include <cctype>

#include "base/percent.h"
#include "base/text.h"
#include "processes/start_up.h"

namespace hookline {

std::optional<std::string> ServiceNames::best_for(const std::string& runtime) const {
  const auto found = clues.find(runtime);
  const ServiceClue clue = found == clues.end() ? ServiceClue{} : found->second;
  for (const std::string* name :
       {&clue.declared, &of_environment, &clue.name, &unit, &clue.fallback}) {
    if (!name->empty()) return *name;
  }
  return std::nullopt;
}

std::string service_name_from(std::string_view text) {
  constexpr size_t max_bytes = 128;
  text = trim(text);
  const auto is_foreign = [](unsigned char byte) { return byte == '=' || std::iscntrl(byte) != 0; };
  const bool has_an_option = text.find(" -") != std::string_view::npos;
  if (text.size() > max_bytes || has_an_option || std::ranges::any_of(text, is_foreign)) return {};
  return valid_utf8(text);
}

std::string service_in_attributes(std::string_view attributes) {
  std::string name;
  for (const std::string_view pair : split(attributes, ',')) {
    const size_t equals = pair.find('=');
    if (equals != std::string_view::npos && trim(pair.substr(0, equals)) == "service.name")
      name = service_name_from(percent_decoded(pair.substr(equals + 1)).value_or(""));
  }
  return name;
}

std::string service_in_environment(const StartUp& start_up) {
  const std::string name = service_name_from(start_up.variable("OTEL_SERVICE_NAME"));
  return name.empty() ? service_in_attributes(start_up.variable("OTEL_RESOURCE_ATTRIBUTES")) : name;
}

}  // namespace hookline
