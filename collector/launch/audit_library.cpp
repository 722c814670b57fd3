#include "launch/audit_library.h"

#include <fmt/core.h>

#include "base/embedded.h"
#include "launch/audit/checkpoint_protocol.h"
#include "launch/audit/variable.h"
#include "launch/cache.h"

namespace hookline {

EmbeddedFiles embedded_audit_library();

std::string publish_audit_library() {
  return publish_file(HL_AUDIT_LIBRARY_NAME, embedded_audit_library().front().bytes);
}

void add_audit_library(Environment& environment) {
  static const std::string path = publish_audit_library();
  environment.append("LD_AUDIT", path, ':');
}

void give_to_runtime(Environment& environment, std::string_view runtime, std::string_view event,
                     std::string_view value) {
  environment.append(HL_GIFTS_VARIABLE, fmt::format("{}:{}={}", runtime, event, value), ',');
}

}  // namespace hookline
