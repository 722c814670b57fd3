#include "launch/audit_library.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/embedded.h"
#include "launch/audit/variable.h"
#include "launch/cache.h"
#include "launch/checkpoint_protocol.h"
#include "runtimes/hotspot/jvm_options.h"

namespace hookline {
namespace {

std::string_view library_named(std::string_view name) {
  const auto found = std::ranges::find(embedded_audit_library(), name, &EmbeddedFile::name);
  return found != embedded_audit_library().end() ? found->bytes : std::string_view{};
}

}  // namespace

std::string publish_audit_library() {
  return publish_file(HL_AUDIT_LIBRARY_NAME, library_named(HL_AUDIT_LIBRARY_NAME));
}

void add_audit_library(Environment& environment) {
  static const std::string path = publish_audit_library();
  environment.append("LD_AUDIT", path, ':');
}

void turn_on_inside(Environment& environment, const Switch& setting, std::string_view event) {
  const auto give = [&](std::string_view value) {
    give_to_runtime(environment, setting.inside, event, value);
  };
  if (setting.inside == "php")
    return give(publish_file("hookline-php.so", library_named("hookline-php.so")));
  if (setting.inside == "ruby") return give(publish_file(setting.file_name, setting.file_text));
  for (const std::string& option : jvm_options_of(setting)) give(option);
}

void give_to_runtime(Environment& environment, std::string_view runtime, std::string_view event,
                     std::string_view value) {
  environment.append(HL_GIFTS_VARIABLE, fmt::format("{}:{}={}", runtime, event, value), ',');
}

}  // namespace hookline
