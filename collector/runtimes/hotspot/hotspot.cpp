#include "runtimes/hotspot/hotspot.h"

#include <fmt/format.h>

#include <array>
#include <sstream>

#include "runtimes/hotspot/functions.h"
#include "runtimes/hotspot/perf_reader.h"
#include "runtimes/hotspot/service.h"
#include "sources/counters/counter_source.h"

namespace hookline {

EmbeddedFiles embedded_hotspot_adapter();

namespace {

// Readers add these up over the pools, so the whole heap keeps hookline's name.
constexpr OtelName of_heap_pools(std::string_view source, std::string_view name,
                                 std::string_view help) {
  return {"hotspot",
          source,
          name,
          MetricKind::up_down_counter,
          "By",
          help,
          {.label = "pool", .name = "jvm.memory.pool.name", .is_required = true},
          {"jvm.memory.type", "heap"}};
}

constexpr std::array otel_names{
    OtelName{"hotspot",
             "hookline_gc_duration_seconds",
             "jvm.gc.duration",
             MetricKind::histogram,
             "s",
             "How long the JVM's garbage collections took.",
             {"collector", "jvm.gc.name"}},
    OtelName{"hotspot", "hookline_class_load_total", "jvm.class.loaded", MetricKind::counter,
             "{class}", "Classes that the JVM loaded while it was watched."},
    OtelName{"hotspot", "hookline_class_unload_total", "jvm.class.unloaded", MetricKind::counter,
             "{class}", "Classes that the JVM unloaded while it was watched."},
    of_heap_pools("hookline_heap_used_bytes", "jvm.memory.used", "What a pool of the heap holds."),
    of_heap_pools("hookline_heap_after_gc_bytes", "jvm.memory.used_after_last_gc",
                  "What a pool of the heap held after the last collection."),
    of_heap_pools("hookline_heap_limit_bytes", "jvm.memory.limit",
                  "The size to which a pool of the heap can grow."),
    OtelName{"hotspot", "hookline_threads", "jvm.thread.count", MetricKind::up_down_counter,
             "{thread}", "The JVM's live platform threads."},
};

constexpr std::array polled{name_of(EventKind::gc),
                            name_of(EventKind::class_load),
                            name_of(EventKind::class_unload),
                            name_of(EventKind::compile),
                            heap_after_gc_bytes,
                            heap_used_bytes,
                            heap_limit_bytes,
                            live_threads};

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
          .code_reader = {"gHotSpotVMStructs", hotspot::find_probes, polled},
          .name_service = hotspot::name_service,
          .switch_inside = give_options,
          .make_source = [](const SourceContext& context) {
            return make_counter_source(context, hotspot::perf_counters);
          }};
}

}  // namespace hookline
