#include "runtimes/cpython/cpython.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "launch/audit_library.h"
#include "launch/cache.h"
#include "runtimes/cpython/functions.h"
#include "runtimes/cpython/service.h"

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

// bridges/python/sitecustomize.py reads it: `methods`, `always` or `off`.
constexpr std::string_view bridge_variable = "HOOKLINE_PYTHON";

// With BPF, probes give all that the bridge does but calls.
bool needs_bridge(const CommandPlan& plan, bool is_asked_for) {
  const auto wants = [&plan](const char* name) { return plan.selection.wants({"", name}); };
  return plan.selection.names("method") ||
         ((!plan.has_bpf || is_asked_for) &&
          std::ranges::any_of(std::array{"gc", "gc_pause", "class_load"}, wants));
}

std::string publish_bridge() {
  std::map<std::string, std::string_view> files;
  for (const auto& [name, bytes, sha256] : embedded_python_bridge())
    files[fmt::format("{}{}", name.ends_with(".pyc") ? "__pycache__/" : "", name)] = bytes;
  return publish_folder("python", files);
}

// Every command gets the offer, since any may start a Python. Without the audit library, the offer
// has to be in PYTHONPATH itself.
void offer_bridge(Environment& environment, const CommandPlan& plan) {
  const Selection& selection = plan.selection;
  const std::string earlier = environment.get(bridge_variable);
  if (earlier == "off" || embedded_python_bridge().empty() || !needs_bridge(plan, !earlier.empty()))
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
  } else if (earlier != "methods") {
    environment.set(bridge_variable, "always");
  }
}

}  // namespace

Runtime cpython_runtime() {
  return {.name = "cpython",
          .title = "CPython",
          .adapter = embedded_cpython_adapter().front(),
          .otel_names = otel_names,
          .code_reader = {.marker = "PyGC_Collect",
                          .find_probes = cpython::find_probes,
                          .finds_stacks = true},
          .name_service = cpython::name_service,
          .prepare_command = offer_bridge};
}

}  // namespace hookline
