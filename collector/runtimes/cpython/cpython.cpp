#include "runtimes/cpython/cpython.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "launch/audit_library.h"
#include "launch/cache.h"

namespace hookline {

EmbeddedFiles embedded_cpython_adapter();
EmbeddedFiles embedded_python_bridge();  // empty in a build without it

namespace {

constexpr OtelName::Attribute generation{"collector", "cpython.gc.generation", "generation ", true};
constexpr std::array otel_names{
    OtelName{"cpython", "hookline_gc_duration_seconds", "cpython.gc.collections",
             MetricKind::counter, "{collection}",
             "Garbage collections that CPython ran while it was watched.", generation},
    OtelName{"cpython", "hookline_gc_collected_total", "cpython.gc.collected_objects",
             MetricKind::counter, "{object}",
             "Objects that CPython's collections found unreachable while it was watched.",
             generation},
};

// bridges/python/sitecustomize.py reads it: `methods`, `always`, `off`, or nothing for "if it has
// no probes".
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

// Every command gets the offer, and each interpreter decides for itself whether it needs the
// bridge. Without the audit library, the offer has to be in PYTHONPATH itself.
void offer_bridge(Environment& environment, const CommandPlan& plan) {
  const Selection& selection = plan.selection;
  const std::string earlier = environment.get(bridge_variable);
  if (earlier == "off" || embedded_python_bridge().empty() || !wants_bridge_events(selection))
    return;
  try {
    if (plan.has_audit_library) {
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
  } else if (!plan.has_bpf && earlier != "methods") {
    environment.set(bridge_variable, "always");
  }
}

}  // namespace

Runtime cpython_runtime() {
  return {.name = "cpython",
          .title = "CPython",
          .adapter = embedded_cpython_adapter().front(),
          .otel_names = otel_names,
          .prepare_command = offer_bridge};
}

}  // namespace hookline
