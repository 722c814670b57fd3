#include "runtimes/cpython/cpython.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/embedded.h"
#include "base/error.h"
#include "launch/audit_library.h"
#include "launch/cache.h"

namespace hookline {
namespace {

// python/sitecustomize.py reads it: `methods`, `always`, `off`, or nothing for "if it has no
// probes".
constexpr std::string_view bridge_variable = "HOOKLINE_PYTHON";

bool wants_bridge_events(const Selection& selection) {
  const auto wants = [&selection](const char* name) { return selection.wants({"", name}); };
  return selection.names("method") ||
         std::ranges::any_of(std::array{"gc", "gc_pause", "class_load"}, wants);
}

std::string publish_bridge() {
  std::map<std::string, std::string_view> files;
  for (const auto& [name, bytes, sha256] : embedded_python_bridge())
    files[fmt::format("{}{}", name.ends_with(".pyc") ? "__pycache__/" : "", name)] = bytes;
  return publish_folder("python", files);
}

}  // namespace

void offer_python_bridge(Environment& environment, const Selection& selection, bool has_bpf,
                         bool may_audit) {
  const std::string earlier = environment.get(bridge_variable);
  if (earlier == "off" || embedded_python_bridge().empty() || !wants_bridge_events(selection))
    return;
  try {
    if (may_audit) {
      add_audit_library(environment);
      give_to_runtime(environment, "cpython", "", publish_bridge());
    } else {
      environment.prepend("PYTHONPATH", publish_bridge(), ':');
    }
  } catch (const Error&) {
    return;  // most commands are not Python, and need no cache for this
  }
  if (selection.names("method")) {
    environment.set(bridge_variable, "methods");
  } else if (!has_bpf && earlier != "methods") {
    environment.set(bridge_variable, "always");
  }
}

}  // namespace hookline
