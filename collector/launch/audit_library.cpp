#include "launch/audit_library.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/embedded.h"
#include "launch/audit/passing.h"
#include "launch/cache.h"
#include "launch/checkpoint_protocol.h"
#include "plan/jvm_options.h"

namespace hookline {
namespace {

std::string publish_library(std::string_view name) {
  return publish_file(
      name, std::ranges::find(embedded_audit_library(), name, &EmbeddedFile::name)->bytes);
}

}  // namespace

void add_audit_library(Environment& environment) {
  environment.append("LD_AUDIT", publish_library(HL_AUDIT_LIBRARY_NAME), ':');
}

void turn_on_inside(Environment& environment, const Switch& setting, std::string_view event) {
  const auto give = [&](std::string_view value) {
    give_to_runtime(environment, setting.inside, event, value);
  };
  if (setting.inside == "php") return give(publish_library("hookline-php.so"));
  if (setting.inside == "ruby") return give(publish_file(setting.file_name, setting.file_text));
  for (const std::string& option : jvm_options_of(setting)) give(option);
}

void give_to_runtime(Environment& environment, std::string_view runtime, std::string_view event,
                     std::string_view value) {
  environment.append(HL_GIFTS_VARIABLE, fmt::format("{}:{}={}", runtime, event, value), ' ');
}

}  // namespace hookline
