#include "launch/audit_library.h"

#include <fmt/core.h>
#include <sys/auxv.h>

#include <algorithm>

#include "base/embedded.h"
#include "launch/audit/variable.h"
#include "launch/cache.h"
#include "launch/checkpoint_protocol.h"
#include "plan/jvm_options.h"

namespace hookline {
namespace {

std::string_view library_named(std::string_view name) {
  const auto found = std::ranges::find(embedded_audit_library(), name, &EmbeddedFile::name);
  return found != embedded_audit_library().end() ? found->bytes : std::string_view{};
}

// A loader cannot expand $PLATFORM unless the kernel names one, which an emulator may not do.
bool is_on_x86_64() {
  const auto* platform = reinterpret_cast<const char*>(getauxval(AT_PLATFORM));
  return platform != nullptr && platform == std::string_view{"x86_64"};
}

}  // namespace

// On x86, glibc's $PLATFORM is the kernel's x86_64 or i686, or one of the three other names in its
// sysdeps/x86/cpu-features.c. The library is in the top folder, where it is also found if a shell
// has expanded $PLATFORM to nothing.
std::string publish_audit_library() {
  const std::string name = HL_AUDIT_LIBRARY_NAME;
  const std::string_view library_32 = library_named("hookline-audit-32.so");
  if (library_32.empty() || !is_on_x86_64()) return publish_file(name, library_named(name));
  const std::string folder =
      publish_folder("audit", {{name, library_named(name)}, {"i686/" + name, library_32}},
                     {{HL_PLAIN_FOLDER, "."},
                      {"x86_64", "."},
                      {"haswell", "."},
                      {"xeon_phi", "."},
                      {"i586", "i686"}});
  return fmt::format("{}/{}/{}", folder, HL_PLAIN_FOLDER, name);
}

void add_audit_library(Environment& environment) {
  static const std::string path = publish_audit_library();
  std::string list = environment.get("LD_AUDIT");
  hl_rewrite_list(list.data(), HL_PLAIN);  // an outer run's item must be recognised
  environment.set("LD_AUDIT", list);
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
