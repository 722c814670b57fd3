#include "runtimes/hotspot/hotspot.h"

#include <fmt/format.h>

#include <array>
#include <sstream>

namespace hookline {

EmbeddedFiles embedded_hotspot_adapter();

namespace {

constexpr std::array otel_names{
    OtelName{"hotspot",
             "hookline_gc_duration_seconds",
             "jvm.gc.duration",
             MetricKind::histogram,
             "s",
             "How long the JVM's garbage collections took.",
             {"jvm.gc.name"}},
    OtelName{"hotspot", "hookline_class_load_total", "jvm.class.loaded", MetricKind::counter,
             "{class}", "Classes that the JVM loaded while it was watched."},
    OtelName{"hotspot", "hookline_class_unload_total", "jvm.class.unloaded", MetricKind::counter,
             "{class}", "Classes that the JVM unloaded while it was watched."},
};

// The file of a switch lists flags, as for -XX:Flags. The JVM is given the same ones as options.
InsideSwitch give_options(const Switch& setting) {
  std::vector<std::string> options;
  std::istringstream flags{setting.file_text};
  for (std::string flag; flags >> flag;) options.push_back("-XX:" + flag);
  return {options,
          fmt::format("gave the JVM {}{}", fmt::join(options, " "), setting.cost_clause())};
}

}  // namespace

Runtime hotspot_runtime() {
  return {.name = "hotspot",
          .title = "HotSpot",
          .adapter = embedded_hotspot_adapter().front(),
          .otel_names = otel_names,
          .switch_inside = give_options};
}

}  // namespace hookline
